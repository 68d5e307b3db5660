// One pool, or one node, as text.
import { darkSince, type NodeStatus, type PoolStatus, shownState } from '../../lib/operator/status.ts';
import type { Note } from '../../lib/protocol/notes/note.ts';
import { sizeText } from '../../lib/runtime/size-text.ts';
import { age, fittedTable, labelsText, table } from '../output.ts';
import {
  activeGateway,
  lagText,
  measured,
  NODE_HEADER,
  nodeRow,
  problemSections,
  roleText,
  type Section,
  sections,
  statesText,
  type View,
} from './cells.ts';

type Fact = readonly [name: string, value: Section];

function facts(title: readonly [string, string], all: readonly Fact[]): string {
  return table(
    title,
    all.flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
}

const sinceText = (time: string, now: number): string => `for ${age(time, now)}, since ${time.replace(/\.\d+/, '')}`;
const because = (reason: string | undefined): string => (reason ? `: ${reason}` : '');

function usageFacts({ usage }: PoolStatus, now: number): Fact[] {
  const budget: Fact = [
    'Budget',
    usage?.budget ? `${sizeText(usage.budget.bytes)} (${usage.budget.state})` : undefined,
  ];
  if (!usage?.measuredAt) return [['Data', 'not measured yet'], budget];
  const amounts = `${measured(usage, 'used')} used and ${measured(usage, 'saved')} saved in ${usage.month}`;
  return [
    ['Data', `${amounts}, as of ${age(usage.measuredAt, now)} ago`],
    ['Forecast', measured(usage, 'forecast') || 'not measured for long enough'],
    budget,
  ];
}

export function poolText({ clusters, problems }: View, pool: PoolStatus, now: number): string {
  const { cluster, name, labels = {}, leader, epoch, leaderlessSince, nodes, network } = pool;
  const [dark, feed, tunnels] = [darkSince(pool), clusters[0]?.feed, network?.tunnels];
  const about = facts(
    ['Pool', `${cluster}/${name}`],
    [
      ['Labels', labelsText(labels)],
      ['Dark', dark && `${sinceText(dark, now)}. What follows is as it last reported`],
      [
        'Leader',
        leader ? `${leader}, in epoch ${epoch}` : `none ${leaderlessSince ? sinceText(leaderlessSince, now) : 'yet'}`,
      ],
      ['Nodes', statesText(nodes)],
      ['Feed', feed && `${feed.stale ? 'stale' : 'current'} in the cloud, at entry ${feed.seq}`],
      ...usageFacts(pool, now),
      ['Gateway', activeGateway(pool) && `${activeGateway(pool)}, of ${network?.gateways.join(', ')}`],
      ['Tunnels', tunnels && `${tunnels.direct} direct, ${tunnels.transit} in transit, ${tunnels.none} unreached`],
    ],
  );
  const rows = nodes.map((node) => nodeRow(pool, node, now));
  return sections(
    about,
    ...problemSections(problems, Number.POSITIVE_INFINITY, now),
    fittedTable(NODE_HEADER, rows) || `No node has joined. Make a token with "rockpool token create --pool ${name}".`,
  );
}

/** A node that cannot upgrade itself says `refused` even if it has never been asked to. */
function upgradeText({ wanted, phase, attempt, reason }: NonNullable<Note['upgrade']>): string {
  const state = phase === 'refused' && attempt === undefined ? 'not possible' : phase;
  return [wanted, state].filter(Boolean).join(' ') + because(reason);
}

export function nodeText({ problems }: View, pool: PoolStatus, node: NodeStatus, now: number): string {
  const { name, since, reason, feedLagMs, note: { versions, upgrade, doctor, workloads } = {} } = node;
  const more = (count: number | undefined): Fact => ['', !!count && `and ${count} more`];
  const about = facts(
    ['Node', `${pool.cluster}/${pool.name}/${name}`],
    [
      ['State', shownState(node) + (since ? ` ${sinceText(since, now)}` : because(reason))],
      ['Role', roleText(pool, node) || (pool.leader ? `follows ${pool.leader}` : 'its pool has no leader')],
      ['Feed lag', lagText(feedLagMs)],
      ['Agent', versions?.agent ?? 'it has not reported yet'],
      ['Agent upgrade', upgrade && upgradeText(upgrade)],
      ['Kubelet', versions?.kubelet],
      ['Offline-ready', doctor?.verdict],
      ...(doctor?.failing ?? []).map(({ check, summary }): Fact => ['', `${check}: ${summary}`]),
      more(doctor?.more),
      ...(workloads?.upgrades ?? []).map((it): Fact => ['Workload', `${it.workload} ${it.state}${because(it.reason)}`]),
      more(workloads?.more),
    ],
  );
  return sections(about, ...problemSections(problems, Number.POSITIVE_INFINITY, now));
}
