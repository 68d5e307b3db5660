// The frame around every screen: where to go, how current the data is, and how many problems there are.
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import type { Overview } from '../overview.ts';
import { counted, number } from './format.ts';
import { type Live, useLive } from './live.ts';
import { Badge } from './parts/badge.tsx';
import { Empty, Heading, Trouble } from './parts/layout.tsx';
import { pressing } from './parts/standing.tsx';
import { href, useRoute } from './route.ts';
import { Addons } from './screens/addons.tsx';
import { Events } from './screens/events.tsx';
import { Home } from './screens/home.tsx';
import { Pool } from './screens/pool.tsx';
import { Pools } from './screens/pools.tsx';
import { Problems } from './screens/problems.tsx';
import { Rollouts } from './screens/rollouts.tsx';
import { Traffic } from './screens/traffic.tsx';

const SCREENS = new Map<string, { readonly title: string; readonly Show: (fleet: Overview) => JSX.Element }>([
  ['', { title: 'Overview', Show: Home }],
  ['problems', { title: 'Problems', Show: Problems }],
  ['pools', { title: 'Pools', Show: Pools }],
  ['traffic', { title: 'Traffic', Show: Traffic }],
  ['rollouts', { title: 'Rollouts', Show: Rollouts }],
  ['addons', { title: 'Add-ons', Show: Addons }],
  ['events', { title: 'Events', Show: Events }],
]);

function Screen({ path, live }: { readonly path: readonly string[]; readonly live: Live<Overview> }): JSX.Element {
  const [section = '', cluster, pool] = path;
  if (live.isLocked) {
    return (
      <>
        <Heading title="This page needs its link" />
        <Empty title="The link holds a secret, which is new each time the dashboard starts">
          Open the one that <code>rockpool dashboard</code> printed in your terminal.
        </Empty>
      </>
    );
  }
  if (!live.value) return <Heading title={live.trouble ? 'The fleet cannot be read' : 'Reading the fleet…'} />;
  if (section === 'pools' && cluster && pool) return <Pool key={`${cluster}/${pool}`} cluster={cluster} name={pool} />;
  const screen = SCREENS.get(section);
  return screen ? <screen.Show {...live.value} /> : <Heading title="There is no such page" />;
}

function Freshness({ value, trouble, isLocked }: Live<Overview>): JSX.Element {
  if (isLocked) return <Badge tone="idle">Locked</Badge>;
  if (trouble) return <Badge tone="warn">Not live</Badge>;
  return value ? <Badge tone="good">Live</Badge> : <Badge tone="busy">Connecting</Badge>;
}

export function App(): JSX.Element {
  const live = useLive('overview');
  const { path } = useRoute();
  const [section = '', , pool] = path;
  const main = useRef<HTMLElement>(null);
  const problems = pressing(live.value?.problems ?? []);

  const flag = live.trouble ? '(not live) ' : problems.length > 0 ? `(${number(problems.length)}) ` : '';
  const title = flag + [pool ?? SCREENS.get(section)?.title, live.value?.name, 'Rockpool'].filter(Boolean).join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);

  // A new screen starts at its top, for the keyboard and a screen reader too.
  const place = href(path);
  const shown = useRef(place);
  useLayoutEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  return (
    <>
      <header class="bar">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <div class="brand">
          <img src="/icon.svg" alt="" width={24} height={24} />
          <strong>Rockpool</strong>
          <span class="faint">{live.value?.name}</span>
        </div>
        <nav aria-label="Screens">
          {[...SCREENS].map(([name, screen]) => (
            <a key={name} href={href([name])} aria-current={name === section ? 'page' : undefined}>
              {screen.title}{' '}
              {name === 'problems' && problems.length > 0 && (
                <span class={`tally ${problems[0]?.severity === 'critical' ? 'bad' : 'warn'}`}>
                  {number(problems.length)}
                </span>
              )}
            </a>
          ))}
        </nav>
        <div class="freshness" role="status">
          <Freshness {...live} />
          {live.value && <span class="unseen">, {counted(problems.length, 'problem')}</span>}
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <div role="alert">{live.trouble && <Trouble live={live} />}</div>
        <Screen path={path} live={live} />
      </main>
    </>
  );
}
