// The fleet as the page holds it: a row for each pool, and no nodes, so that it stays small at any size.
import { type Problem, problems as problemsOf } from '../../lib/operator/status/problems.ts';
import {
  darkSince,
  type FleetStatus,
  type NodeStatus,
  type PoolStatus,
  type RolloutSummary,
  type ShownState,
  shownState,
} from '../../lib/operator/status.ts';
import type { PoolUsage } from '../../lib/operator/usage.ts';
import type { DoctorVerdict } from '../../lib/protocol/notes/doctor.ts';

export type Health = 'dark' | 'critical' | 'warning' | 'healthy' | 'empty';
export type NodeCounts = Readonly<Record<ShownState | 'all', number>>;

export interface PoolRow extends Pick<PoolStatus, 'cluster' | 'name' | 'leader' | 'usage'> {
  readonly health: Health;
  /** Each as `key=value`. */
  readonly labels: readonly string[];
  readonly nodes: NodeCounts;
  readonly tunnels?: NonNullable<PoolStatus['network']>['tunnels'];
  /** Absent while no node has given one. */
  readonly doctor?: DoctorVerdict;
  /** The versions that its nodes run. */
  readonly agents: readonly string[];
}

export interface ShownProblem extends Problem {
  /** The same from one read to the next, though the figures in its summary change. */
  readonly id: string;
}

export interface Overview {
  readonly name: string;
  readonly clusters: number;
  readonly pools: readonly PoolRow[];
  readonly nodes: NodeCounts;
  readonly problems: readonly ShownProblem[];
  readonly usage: Pick<PoolUsage, 'used' | 'saved'>;
  /** How many nodes run each. */
  readonly versions: Readonly<Record<'agent' | 'kubelet', Readonly<Record<string, number>>>>;
  readonly rollout?: RolloutSummary;
}

function nodeCounts(nodes: readonly NodeStatus[]): NodeCounts {
  const counts = { all: nodes.length, direct: 0, relayed: 0, dead: 0, dark: 0, joining: 0 };
  for (const node of nodes) counts[shownState(node)]++;
  return counts;
}

function versionCounts(nodes: readonly NodeStatus[], of: 'agent' | 'kubelet'): Record<string, number> {
  const counts = new Map<string, number>();
  for (const { note } of nodes) {
    const version = note?.versions?.[of];
    if (version) counts.set(version, (counts.get(version) ?? 0) + 1);
  }
  return Object.fromEntries(counts);
}

/** It is a yes only if every node has said so. */
function verdictOf(nodes: readonly NodeStatus[]): DoctorVerdict | undefined {
  const verdicts = new Set(nodes.map(({ note }) => note?.doctor?.verdict));
  if (verdicts.has('no')) return 'no';
  return verdicts.size > 1 ? 'unknown' : [...verdicts][0];
}

function healthOf(pool: PoolStatus, worst: Problem | undefined): Health {
  if (darkSince(pool)) return 'dark';
  if (worst && worst.severity !== 'info') return worst.severity;
  return pool.nodes.some(({ since }) => since !== null) ? 'healthy' : 'empty';
}

function rowOf(pool: PoolStatus, worst: Problem | undefined): PoolRow {
  const { cluster, name, leader, usage, labels = {}, network, nodes } = pool;
  return {
    ...{ cluster, name, leader, usage },
    health: healthOf(pool, worst),
    labels: Object.entries(labels).map(([key, value]) => `${key}=${value}`),
    nodes: nodeCounts(nodes),
    tunnels: network?.tunnels,
    doctor: verdictOf(nodes),
    agents: Object.keys(versionCounts(nodes, 'agent')),
  };
}

function withIds(problems: readonly Problem[]): ShownProblem[] {
  const seen = new Map<string, number>();
  return problems.map((problem) => {
    const subject = `${problem.kind} ${problem.cluster}/${problem.pool}`;
    seen.set(subject, (seen.get(subject) ?? 0) + 1);
    return { ...problem, id: `${subject} ${seen.get(subject)}` };
  });
}

export function overviewOf(name: string, status: FleetStatus): Overview {
  const { clusters, pools, rollout } = status;
  const problems = withIds(problemsOf(status));
  const worst = new Map(problems.toReversed().map((problem) => [`${problem.cluster}/${problem.pool ?? ''}`, problem]));
  const nodes = pools.flatMap((pool) => pool.nodes);
  const total = (of: 'used' | 'saved'): number => pools.reduce((sum, { usage }) => sum + (usage?.[of] ?? 0), 0);
  return {
    ...{ name, problems, rollout },
    clusters: clusters.length,
    pools: pools.map((pool) => rowOf(pool, worst.get(`${pool.cluster}/${pool.name}`))),
    nodes: nodeCounts(nodes),
    usage: { used: total('used'), saved: total('saved') },
    versions: { agent: versionCounts(nodes, 'agent'), kubelet: versionCounts(nodes, 'kubelet') },
  };
}
