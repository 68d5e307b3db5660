// What the page asks about nodes, answered from the status that the overview was made of.
import {
  type FleetStatus,
  type NodeStatus,
  type PoolStatus,
  type ShownState,
  shownState,
} from '../../lib/operator/status.ts';
import type { Note } from '../../lib/protocol/notes/note.ts';
import type { Overview, PoolRow, ShownProblem } from './overview.ts';

export interface Snapshot {
  readonly status: FleetStatus;
  readonly overview: Overview;
}

export interface NodeRow extends Pick<NodeStatus, 'name' | 'since' | 'feedLagMs'> {
  readonly state: ShownState;
  readonly roles: readonly string[];
  readonly note: Note;
}

export interface PoolDetail {
  readonly row: PoolRow;
  readonly epoch: number;
  readonly nodes: readonly NodeRow[];
  /** Its own, and its cluster's. */
  readonly problems: readonly ShownProblem[];
}

function nodeRow(node: NodeStatus, pool: PoolStatus): NodeRow {
  const { name, since, feedLagMs, note = {}, network } = node;
  const gateway = network?.role === 'active' ? 'active gateway' : 'gateway';
  const roles = [
    ...(pool.leader === name ? ['leader'] : []),
    ...(pool.network?.gateways.includes(name) ? [gateway] : []),
  ];
  return { name, since, feedLagMs, note, roles, state: shownState(node) };
}

/** Null if there is no such pool. */
export function poolDetail({ status, overview }: Snapshot, cluster?: string, name?: string): PoolDetail | null {
  const isIt = (pool: PoolStatus | PoolRow): boolean => pool.cluster === cluster && pool.name === name;
  const [pool, row] = [status.pools.find(isIt), overview.pools.find(isIt)];
  if (!pool || !row) return null;
  return {
    row,
    epoch: pool.epoch,
    nodes: pool.nodes.map((node) => nodeRow(node, pool)),
    problems: overview.problems.filter((problem) => problem.cluster === cluster && (problem.pool ?? name) === name),
  };
}

/** The pools, as `CLUSTER/POOL`, that have a node with the search in its name. */
export function searchNodes({ status }: Snapshot, search = ''): { readonly search: string; readonly pools: string[] } {
  const part = search.toLowerCase();
  const pools = part ? status.pools.filter(({ nodes }) => nodes.some(({ name }) => name.includes(part))) : [];
  return { search, pools: pools.map(({ cluster, name }) => `${cluster}/${name}`) };
}
