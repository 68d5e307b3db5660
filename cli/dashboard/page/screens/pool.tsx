// One pool: its problems, its nodes, its link and its timeline.
import type { JSX } from 'preact';
import type { PoolUsage } from '../../../../lib/operator/usage.ts';
import type { PoolDetail } from '../../pool-detail.ts';
import { bytes, counted, number } from '../format.ts';
import { useLive } from '../live.ts';
import { Badge } from '../parts/badge.tsx';
import { Card, Empty, Figure, Heading, Loaded } from '../parts/layout.tsx';
import { NodeTable } from '../parts/node-table.tsx';
import { ProblemList } from '../parts/problem-list.tsx';
import { BudgetUse, HealthBadge, NodeStates } from '../parts/standing.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { TrafficCard } from '../parts/traffic-card.tsx';
import { href } from '../route.ts';

function DataFigures({ usage }: { readonly usage?: PoolUsage }): JSX.Element {
  const forecast = usage?.forecast ?? undefined;
  return (
    <>
      <Figure title="Data used this month" value={usage?.measuredAt ? bytes(usage.used) : '–'}>
        {usage?.budget ? <BudgetUse {...usage} /> : 'no budget is set'}
      </Figure>
      <Figure title="Forecast" value={forecast === undefined ? '–' : bytes(forecast)}>
        {forecast === undefined ? 'not measured for long enough' : "by the month's end"}
      </Figure>
    </>
  );
}

function Figures({ row: { leader, nodes, tunnels, usage }, epoch }: PoolDetail): JSX.Element {
  return (
    <dl class="figures">
      <Figure title="Leader" value={leader ?? 'none'}>
        {leader ? `epoch ${epoch}` : 'no member reports to the cloud'}
      </Figure>
      <Figure title="Nodes" value={number(nodes.all)}>
        <NodeStates counts={nodes} />
      </Figure>
      <Figure title="Tunnels" value={tunnels ? number(tunnels.direct) : '–'}>
        {tunnels ? <span>and {counted(tunnels.transit, 'pool')} by transit</span> : 'its network is off'}
        {!!tunnels?.none && <Badge tone="warn">{number(tunnels.none)} unreached</Badge>}
      </Figure>
      <DataFigures usage={usage} />
    </dl>
  );
}

function Detail(detail: PoolDetail): JSX.Element {
  const { row, nodes, problems } = detail;
  const { cluster, name: pool } = row;
  const events = useLive('events', { cluster, pool });
  return (
    <>
      <Heading title={pool}>
        <HealthBadge health={row.health} />
        <p>
          in <a href={href(['pools'], { q: `${cluster}/` })}>{cluster}</a>
        </p>
        {row.labels.map((label) => (
          <a key={label} class="label" href={href(['pools'], { q: label })}>
            {label}
          </a>
        ))}
      </Heading>
      <Figures {...detail} />
      {problems.length > 0 && (
        <Card title="Problems">
          <ProblemList problems={problems} withoutPlace />
        </Card>
      )}
      <Card title="Nodes" aside={row.health === 'dark' && 'As they last reported'}>
        {nodes.length > 0 ? (
          <NodeTable nodes={nodes} />
        ) : (
          <Empty title="No node has joined">
            Make a token with <code>rockpool token create</code>, and run <code>rockpool join</code> on each machine.
          </Empty>
        )}
      </Card>
      <div class="columns">
        <TrafficCard cluster={cluster} pool={pool} height={200} />
        <Card title="Timeline">
          <Loaded live={events}>{(shown) => <Timeline events={shown} withoutPlace />}</Loaded>
        </Card>
      </div>
    </>
  );
}

export function Pool({ cluster, name }: { readonly cluster: string; readonly name: string }): JSX.Element {
  // It comes from the same read as the overview, whose trouble the frame already shows.
  const { value } = useLive('pool', { cluster, pool: name });
  if (value) return <Detail {...value} />;
  return (
    <>
      <Heading title={name} />
      {value === null && (
        <Empty title={`The fleet has no pool ${cluster}/${name}`}>
          It may have been removed. See <a href={href(['pools'])}>all pools</a>.
        </Empty>
      )}
    </>
  );
}
