// A fleet or a cluster as text. However large it is, it takes about a screen: what is well is counted, not listed.
import type { Feature } from '../../lib/operator/features.ts';
import type { ClusterStatus, PoolStatus } from '../../lib/operator/status.ts';
import { sizeText } from '../../lib/runtime/size-text.ts';
import { age, fittedTable } from '../output.ts';
import {
  activeGateway,
  counted,
  lagText,
  measured,
  NODE_HEADER,
  nodeRow,
  number,
  problemSections,
  type Section,
  sections,
  statesText,
  tally,
  type View,
  versionsText,
} from './cells.ts';

const MOST_ROWS = 20;
const MOST_NODES = 50;

/** A cluster whose status names no features is taken to have pools. */
function has({ features = ['pools'] }: ClusterStatus, feature: Feature): boolean {
  return features.includes(feature);
}

function summary({ clusters, pools, rollout }: View): string {
  const nodes = pools.flatMap((pool) => pool.nodes);
  const total = (amount: 'used' | 'saved'): string =>
    sizeText(pools.reduce((sum, { usage }) => sum + (usage?.[amount] ?? 0), 0));
  const [agents, kubelets] = [versionsText(nodes, 'agent'), versionsText(nodes, 'kubelet')];
  const verdicts = tally(nodes.map(({ note }) => note?.doctor?.verdict)).map(([is, count]) => `${number(count)} ${is}`);
  const size = [counted(clusters.length, 'cluster'), counted(pools.length, 'pool'), counted(nodes.length, 'node')];
  return [
    size.join(', ') + (nodes.length > 0 ? `: ${statesText(nodes)}` : ''),
    pools.some(({ usage }) => usage?.measuredAt) && `Data this month: ${total('used')} used, ${total('saved')} saved`,
    agents && `Agents: ${agents}`,
    kubelets && `Kubelets: ${kubelets}`,
    verdicts.length > 0 && `Offline-ready: ${verdicts.join(', ')}`,
    rollout && `Rollout ${rollout.sequence}: ${rollout.state}${rollout.wave ? `, at wave "${rollout.wave}"` : ''}`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** All of a few. Of many, those with the worst problems, which `troubled` has in order. */
function worstOf<T>(items: readonly T[], keyOf: (item: T) => string, troubled: readonly string[], most: number): T[] {
  if (items.length <= most) return [...items];
  const byKey = new Map(items.map((item) => [keyOf(item), item]));
  return [...new Set(troubled)].flatMap((key) => byKey.get(key) ?? []).slice(0, most);
}

function notShown(what: string, all: readonly unknown[], shown: readonly unknown[]): Section {
  const hidden = all.length - shown.length;
  return hidden > 0 && `${what} not shown: ${number(hidden)}. Name one, or add --all to list them.`;
}

function feedRow({ name, feed }: ClusterStatus, now: number): (string | number)[] {
  if (!feed) return [name, 'starting', '', '', ''];
  const confirmed = feed.confirmedAt ? `${age(feed.confirmedAt, now)} ago` : 'never';
  return [name, feed.stale ? 'stale' : 'current', feed.seq, confirmed, feed.error ?? ''];
}

function updaterRow({ name, deployer, addons }: ClusterStatus, now: number): string[] {
  const checked = deployer?.checkedAt ? `${age(deployer.checkedAt, now)} ago` : '';
  const message = deployer?.message ?? addons?.message ?? '';
  return [name, deployer?.state ?? 'dial-out', checked, addons?.state ?? '', addons?.release ?? '', message];
}

function poolRow(pool: PoolStatus): string[] {
  const { cluster, name, leader, nodes, usage } = pool;
  const lag = lagText(Math.max(-1, ...nodes.map(({ feedLagMs }) => feedLagMs ?? -1)));
  const data = [measured(usage, 'used'), measured(usage, 'saved'), usage?.budget ? sizeText(usage.budget.bytes) : ''];
  return [
    cluster,
    name,
    leader ?? 'none',
    statesText(nodes),
    lag,
    ...data,
    activeGateway(pool),
    versionsText(nodes, 'agent', 2),
  ];
}
const POOL_HEADER = ['CLUSTER', 'POOL', 'LEADER', 'NODES', 'FEED LAG', 'USED', 'SAVED', 'BUDGET', 'GATEWAY', 'AGENT'];

export function fleetText(view: View, all: boolean, now: number): string {
  const { clusters, pools, problems } = view;
  if (clusters.length === 0) return 'The fleet has no clusters. Add one with "rockpool cluster add".';
  const most = all ? Number.POSITIVE_INFINITY : MOST_ROWS;
  const ofClusters = problems.flatMap(({ cluster, pool }) => (cluster && !pool ? cluster : []));
  const shownClusters = worstOf(clusters, ({ name }) => name, ofClusters, most);
  const ofPools = problems.map(({ cluster, pool }) => `${cluster}/${pool}`);
  const shownPools = worstOf(pools, ({ cluster, name }) => `${cluster}/${name}`, ofPools, most);
  const rowsOf = <Row>(feature: Feature, row: (cluster: ClusterStatus, now: number) => Row): Row[] =>
    shownClusters.filter((cluster) => has(cluster, feature)).map((cluster) => row(cluster, now));
  const listsNodes = all || pools.reduce((count, { nodes }) => count + nodes.length, 0) <= MOST_NODES;
  const nodeRows = (listsNodes ? pools : []).flatMap((pool) =>
    pool.nodes.map((node) => [pool.cluster, pool.name, ...nodeRow(pool, node, now)]),
  );
  const lacksPools = pools.length === 0 && clusters.some((cluster) => has(cluster, 'pools'));
  return sections(
    summary(view),
    ...problemSections(problems, most, now),
    fittedTable(['CLUSTER', 'FEED', 'SEQ', 'CONFIRMED', 'ERROR'], rowsOf('pools', feedRow)),
    fittedTable(['CLUSTER', 'UPDATER', 'CHECKED', 'ADD-ONS', 'RELEASE', 'MESSAGE'], rowsOf('addons', updaterRow)),
    notShown('Clusters', clusters, shownClusters),
    lacksPools && 'There are no pools. Make one with "rockpool pool create".',
    fittedTable(POOL_HEADER, shownPools.map(poolRow)),
    notShown('Pools', pools, shownPools),
    fittedTable(['CLUSTER', 'POOL', ...NODE_HEADER], nodeRows),
  );
}
