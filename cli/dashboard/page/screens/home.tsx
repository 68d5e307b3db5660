// The first screen: what needs attention, and beside it the fleet at a glance.
import type { JSX } from 'preact';
import type { Overview } from '../../overview.ts';
import { bytes, counted, number, percent } from '../format.ts';
import { useLive } from '../live.ts';
import { Badge } from '../parts/badge.tsx';
import { Card, Empty, Figure, Heading, Loaded } from '../parts/layout.tsx';
import { PoolMap } from '../parts/pool-map.tsx';
import { ProblemList } from '../parts/problem-list.tsx';
import { NodeStates, pressing } from '../parts/standing.tsx';
import { TrafficCard } from '../parts/traffic-card.tsx';
import { Changes, RolloutState, Waves } from '../parts/waves.tsx';
import { href } from '../route.ts';

const MOST_PROBLEMS = 8;

function Figures({ clusters, pools, nodes, usage }: Overview): JSX.Element {
  const dark = pools.filter(({ health }) => health === 'dark').length;
  const answering = (wanted: string): number => pools.filter(({ doctor }) => doctor === wanted).length;
  const [yes, no] = [answering('yes'), answering('no')];
  const unknown = pools.filter((pool) => pool.nodes.all > 0).length - yes - no;
  return (
    <dl class="figures">
      <Figure title="Pools" value={number(pools.length)}>
        <span>in {counted(clusters, 'cluster')}</span>
        {dark > 0 && <Badge tone="bad">{number(dark)} dark</Badge>}
      </Figure>
      <Figure title="Nodes" value={number(nodes.all)}>
        <NodeStates counts={nodes} />
      </Figure>
      <Figure title="Would survive an offline reboot" value={yes + no > 0 ? counted(yes, 'pool') : '–'}>
        {no > 0 && <Badge tone="warn">{number(no)} would not</Badge>}
        {unknown > 0 && <span>{number(unknown)} not known</span>}
        {no + unknown === 0 && "by each node's doctor"}
      </Figure>
      <Figure title="Data used this month" value={bytes(usage.used)}>
        {usage.saved > 0
          ? `about ${bytes(usage.saved)} saved (${percent(usage.saved / (usage.saved + usage.used))})`
          : "on the agents' uplinks"}
      </Figure>
    </dl>
  );
}

function Attention({ clusters, pools, problems }: Overview): JSX.Element {
  if (problems.length > 0) {
    return (
      <>
        <ProblemList problems={problems.slice(0, MOST_PROBLEMS)} />
        {problems.length > MOST_PROBLEMS && (
          <a class="more" href={href(['problems'])}>
            All {counted(problems.length, 'problem')}
          </a>
        )}
      </>
    );
  }
  if (clusters === 0) {
    return (
      <Empty title="The fleet has no clusters">
        Add one with <code>rockpool cluster add</code>, and it shows here.
      </Empty>
    );
  }
  return (
    <Empty tone="good" title="No problems">
      {pools.length > 0 ? 'A dark pool, a dead node or a budget at risk' : 'A failed add-on or a halted rollout'} would
      show here, with what to do.
    </Empty>
  );
}

function Rollout(): JSX.Element {
  const live = useLive('rollout');
  return (
    <Card title="Rollout" aside={live.value && <RolloutState {...live.value} />}>
      <Loaded live={live}>
        {(rollout) =>
          rollout && (
            <>
              <div class="inset">
                <Changes {...rollout} />
              </div>
              <Waves {...rollout} />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}

export function Home(fleet: Overview): JSX.Element {
  const { pools, rollout } = fleet;
  const problems = pressing(fleet.problems);
  const critical = problems.filter(({ severity }) => severity === 'critical').length;
  const needs = problems.length === 1 ? 'needs' : 'need';
  return (
    <>
      <Heading
        title={`${problems.length > 0 ? `${counted(problems.length, 'problem')} ${needs}` : 'Nothing needs'} attention`}
      >
        {critical > 0 && <Badge tone="bad">{number(critical)} critical</Badge>}
      </Heading>
      <Figures {...fleet} />
      <div class="columns">
        <div class="stack">
          <Card title="Problems" aside={problems.length > 1 && 'The worst first'}>
            <Attention {...fleet} />
          </Card>
          {rollout && rollout.state !== 'complete' && <Rollout />}
        </div>
        <div class="stack">
          <Card title="Pools" aside={pools.length > 0 && <a href={href(['pools'])}>All pools</a>}>
            {pools.length > 0 ? (
              <PoolMap pools={pools} />
            ) : (
              <Empty title="There are no pools">
                Make one for each site with <code>rockpool pool create</code>.
              </Empty>
            )}
          </Card>
          {pools.length > 0 && <TrafficCard />}
        </div>
      </div>
    </>
  );
}
