// The latest rollout, of add-ons and of agents, wave by wave; and what the nodes run now.
import type { JSX } from 'preact';
import type { RolloutView } from '../../../../lib/operator/rollouts.ts';
import type { Overview } from '../../overview.ts';
import { useLive } from '../live.ts';
import { Badge } from '../parts/badge.tsx';
import { Card, Empty, Heading, Loaded, Prose } from '../parts/layout.tsx';
import { Spread } from '../parts/spread.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { Changes, RolloutState, toneOfVerdict, Waves } from '../parts/waves.tsx';
import { href, poolHref } from '../route.ts';

type Trouble = RolloutView['troubles'][number];

const NEXT_STEPS: Readonly<Record<RolloutView['state'], string>> = {
  running: 'To hold it, run "rockpool rollout pause". To take it back, run "rockpool rollout abort".',
  paused: 'To go on, run "rockpool rollout resume". To take it back, run "rockpool rollout abort".',
  halted: 'Publish a better release, or try this one again with "rockpool rollout resume --retry".',
  aborted: 'Publish another release, or try this one again with "rockpool rollout resume --retry".',
  complete: 'Whatever was offline takes the release when it returns.',
};

function Target({ target }: Trouble): JSX.Element {
  const [cluster = '', pool] = target.split('/');
  return <a href={pool ? poolHref(cluster, pool) : href(['addons'], { q: cluster })}>{target}</a>;
}

const COLUMNS: readonly Column<Trouble>[] = [
  { title: 'Target', cell: Target },
  { title: 'Of', cell: ({ agents }) => (agents ? 'agents' : 'add-ons') },
  { title: 'State', cell: ({ verdict }) => <Badge tone={toneOfVerdict(verdict)}>{verdict}</Badge> },
  { title: 'Message', cell: ({ message }) => message && <span class="wrapped">{message}</span> },
];

function Rollout(rollout: RolloutView): JSX.Element {
  return (
    <>
      <Card title={`Version list ${rollout.sequence}`} aside={<RolloutState {...rollout} />}>
        <div class="inset">
          <Changes {...rollout} />
          <p class="faint">
            <Prose text={NEXT_STEPS[rollout.state]} />
          </p>
        </div>
        <Waves {...rollout} />
      </Card>
      {rollout.troubles.length > 0 && (
        <Card title="Not yet healthy" aside="The worst first, and at most 100">
          <Table
            caption="targets that are not yet healthy"
            columns={COLUMNS}
            rows={rollout.troubles}
            keyOf={({ target, agents }) => `${target} ${agents}`}
            pageSize={20}
          />
        </Card>
      )}
    </>
  );
}

export function Rollouts({ versions }: Overview): JSX.Element {
  return (
    <>
      <Heading title="Rollouts" />
      <div class="columns">
        <div class="stack">
          <Loaded live={useLive('rollout')}>
            {(rollout) =>
              rollout ? (
                <Rollout {...rollout} />
              ) : (
                <Card title="Version list">
                  <Empty title="Nothing has been rolled out">
                    Publish add-ons or an agent with <code>rockpool release publish</code>, and its waves show here.
                  </Empty>
                </Card>
              )
            }
          </Loaded>
        </div>
        <Card title="What the nodes run" aside="Nodes at each version">
          <div class="spreads">
            <Spread title="Agent" counts={versions.agent} />
            <Spread title="kubelet" counts={versions.kubelet} />
          </div>
        </Card>
      </div>
    </>
  );
}
