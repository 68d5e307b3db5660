// Add-on versions across clusters: how far each version has spread, and what each cluster runs.
import type { JSX } from 'preact';
import type { ClusterState } from '../../../../lib/operator/monitoring.ts';
import type { AddonStanding, ClusterAddons } from '../../addon-versions.ts';
import { byName, counted } from '../format.ts';
import { useLive } from '../live.ts';
import { Age } from '../parts/age.tsx';
import { Badge, type Tone } from '../parts/badge.tsx';
import { Search } from '../parts/filters.tsx';
import { Card, Empty, Heading, Loaded } from '../parts/layout.tsx';
import { Spread } from '../parts/spread.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { useRoute } from '../route.ts';
import { matcherOf } from '../search.ts';

/** The worst first. */
const STATES: Readonly<Record<ClusterState, Tone>> = {
  failed: 'bad',
  unknown: 'warn',
  progressing: 'busy',
  healthy: 'good',
  idle: 'idle',
};
const rankOf = ({ state }: ClusterAddons): number => -Object.keys(STATES).indexOf(state);

const COLUMNS: readonly Column<ClusterAddons>[] = [
  { title: 'Cluster', order: ({ cluster }) => cluster, cell: ({ cluster }) => cluster },
  {
    title: 'State',
    order: rankOf,
    cell: ({ state, remark }) => (
      <>
        <Badge tone={STATES[state]}>{state}</Badge>
        {remark && <span class="wrapped faint">{remark}</span>}
      </>
    ),
  },
  { title: 'Kubernetes', order: ({ kubernetes = '' }) => kubernetes, cell: ({ kubernetes }) => kubernetes },
  { title: 'Channel', order: ({ channel = '' }) => channel, cell: ({ channel }) => channel },
  { title: 'Release', order: ({ release = '' }) => release, cell: ({ release }) => release },
  { title: 'Reported', cell: ({ reportedAt }) => reportedAt && <Age of={reportedAt} ago /> },
];

function Version({ versions, state, message }: AddonStanding): JSX.Element {
  const text = versions.join(', ');
  if (state === 'healthy') return <>{text}</>;
  return (
    <span title={message}>
      <Badge tone={state === 'updating' ? 'busy' : 'bad'}>
        {text} {state}
      </Badge>
    </span>
  );
}

const addonIn = ({ addons }: ClusterAddons, wanted: string): AddonStanding | undefined =>
  addons.find(({ name }) => name === wanted);

function addonColumn(name: string): Column<ClusterAddons> {
  return {
    title: name,
    order: (cluster) => addonIn(cluster, name)?.versions.join() ?? '',
    cell(cluster) {
      const addon = addonIn(cluster, name);
      return addon && <Version {...addon} />;
    },
  };
}

function wordsOf({ cluster, state, kubernetes, channel, release, addons }: ClusterAddons): string {
  const versions = addons.flatMap(({ name, versions }) => versions.map((version) => `${name}=${version}`));
  return [cluster, state, kubernetes, channel, release, ...versions].join(' ');
}

function Versions({ clusters }: { readonly clusters: readonly ClusterAddons[] }): JSX.Element {
  const names = [...new Set(clusters.flatMap(({ addons }) => addons.map(({ name }) => name)))].sort(byName);
  const matches = matcherOf(useRoute().query.get('q'));
  const found = clusters.filter((cluster) => matches(wordsOf(cluster)));
  const spreadOf = (name: string): Record<string, number> => {
    const versions = clusters.flatMap((cluster) => addonIn(cluster, name)?.versions ?? []);
    const counts = new Map<string, number>();
    for (const version of versions) counts.set(version, (counts.get(version) ?? 0) + 1);
    return Object.fromEntries(counts);
  };
  return (
    <>
      {names.length > 0 && (
        <Card title="Versions" aside="Clusters at each">
          <div class="spreads">
            {names.map((name) => (
              <Spread key={name} title={name} counts={spreadOf(name)} />
            ))}
          </div>
        </Card>
      )}
      <div class="tools">
        <Search label="Search clusters and versions" />
        <output class="faint">{counted(found.length, 'cluster')}</output>
      </div>
      <Card title="Clusters">
        {found.length > 0 ? (
          <Table
            caption="clusters and their add-ons"
            columns={[...COLUMNS, ...names.map(addonColumn)]}
            rows={found.toSorted((one, other) => rankOf(other) - rankOf(one) || byName(one.cluster, other.cluster))}
            keyOf={({ cluster }) => cluster}
          />
        ) : (
          <Empty title="No cluster matches" />
        )}
      </Card>
    </>
  );
}

export function Addons(): JSX.Element {
  return (
    <>
      <Heading title="Add-ons">
        <p>As each cluster last reported them</p>
      </Heading>
      <Loaded live={useLive('addons')}>
        {(clusters) =>
          clusters.length > 0 ? (
            <Versions clusters={clusters} />
          ) : (
            <Card title="Clusters">
              <Empty title="No cluster has its add-ons managed by Rockpool">
                See <code>rockpool cluster add --help</code> for the feature, and{' '}
                <code>rockpool release publish --help</code> for what to give them.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
