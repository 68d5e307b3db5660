// What is wrong in a fleet, worst first. The CLI and the dashboard both show this list, so they cannot disagree.

import type { ClusterStatus, FleetStatus, RolloutSummary } from '../status.ts';
import { poolProblems } from './pool-problems.ts';

/** `critical`: something is down. `warning`: it works, but is at risk. `info`: it waits for a person, or for time. */
export const SEVERITIES = ['critical', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** In order of rank. Scripts may rely on these names. */
const KINDS = {
  'feed-stale': 'critical',
  'pool-dark': 'critical',
  'rollout-halted': 'critical',
  'addons-failed': 'critical',
  'node-dead': 'critical',
  'no-gateway': 'critical',
  'pool-silent': 'warning',
  'node-relayed': 'warning',
  'updater-failed': 'warning',
  'cluster-silent': 'warning',
  'budget-exceeded': 'warning',
  'not-offline-ready': 'warning',
  'agent-upgrade-failed': 'warning',
  'workload-upgrade-failed': 'warning',
  'network-trouble': 'warning',
  'feed-lagging': 'warning',
  'budget-at-risk': 'warning',
  'rollout-paused': 'info',
  'approval-waiting': 'info',
  'doctor-unsure': 'info',
  'node-joining': 'info',
} as const satisfies Record<string, Severity>;
export type ProblemKind = keyof typeof KINDS;

export interface Problem {
  readonly severity: Severity;
  readonly kind: ProblemKind;
  readonly cluster?: string;
  readonly pool?: string;
  /** Members of a pool that have the same trouble make one problem. `node` is set if there is only one. */
  readonly node?: string;
  readonly nodes?: readonly string[];
  /** It may quote a device, so it is to be shown as text. */
  readonly summary: string;
  /** The same for every problem of one kind. */
  readonly advice: string;
  readonly since?: string;
}

export type Finding = Omit<Problem, 'severity' | 'advice'>;

const ADVICE: Readonly<Record<ProblemKind, string>> = {
  'feed-stale': 'Check that the cloud can reach the API server. Meanwhile each node reads from it directly.',
  'pool-dark': "Check the site's power and uplink. If it has power, its pods keep running.",
  'rollout-halted': 'See "rockpool rollout status".',
  'addons-failed': 'See "rockpool addons list" for the cluster.',
  'node-dead': 'Check its power and LAN cable. If it is gone for good, run "rockpool node remove".',
  'no-gateway': 'Bring a gateway back, or name another with "rockpool pool set".',
  'pool-silent': "Check that the site can reach IoT Core, and that the nodes' agents run.",
  'node-relayed': "Check the node's route to the API server. It takes no new pods until then.",
  'updater-failed': 'Check the rights of the cloud in the cluster, with "rockpool cluster add" again.',
  'cluster-silent': "Check the cluster's uplink, and the updater's pods.",
  'budget-exceeded': 'See "rockpool pool usage", or raise the budget with "rockpool pool set".',
  'not-offline-ready': 'Run "rockpool doctor" on the node. It says what to do.',
  'agent-upgrade-failed': 'See "rockpool rollout status", and the journal of the agent on the node.',
  'workload-upgrade-failed': 'Run "rockpool upgrade" on the node for the details.',
  'network-trouble': 'Run "rockpool network check" on the node.',
  'feed-lagging': "Check the site's uplink and LAN. Meanwhile the node reads from the API server, at more cost.",
  'budget-at-risk': 'See "rockpool pool usage", or raise the budget with "rockpool pool set".',
  'rollout-paused': 'Go on with "rockpool rollout resume".',
  'approval-waiting': 'Have someone at the site run "rockpool upgrade" on the node.',
  'doctor-unsure': 'Run "rockpool doctor" on the node. It says what it could not check.',
  'node-joining': 'Wait a minute. If it stays, check that kubelet runs there and has registered its Node.',
};

function* clusterProblems({ name: cluster, feed, deployer, addons }: ClusterStatus): Iterable<Finding> {
  if (feed?.stale) {
    const summary = `the feed is stale${feed.error ? `: ${feed.error}` : ''}`;
    yield { kind: 'feed-stale', cluster, summary, since: feed.confirmedAt ?? undefined };
  }
  if (deployer?.state === 'failed') {
    yield { kind: 'updater-failed', cluster, summary: `the updater is not installed: ${deployer.message}` };
  }
  if (addons?.state === 'failed') {
    const summary = `release ${addons.release} failed${addons.message ? `: ${addons.message}` : ''}`;
    yield { kind: 'addons-failed', cluster, summary };
  }
  if (addons?.state === 'unknown' && addons.reportedAt) {
    yield { kind: 'cluster-silent', cluster, summary: 'the updater has stopped reporting', since: addons.reportedAt };
  }
}

function* rolloutProblems({ sequence, state, reason, since }: RolloutSummary): Iterable<Finding> {
  const summary = `rollout ${sequence} is ${state}${reason ? `: ${reason}` : ''}`;
  if (state === 'halted') yield { kind: 'rollout-halted', summary, since };
  if (state === 'paused') yield { kind: 'rollout-paused', summary };
}

const RANKS = Object.keys(KINDS);

/** Within a kind the newest come first, since an operator already knows of the site that has been shut for a month. */
function byRank(a: Problem, b: Problem): number {
  const [first, second] = [a.since ?? '', b.since ?? ''];
  return RANKS.indexOf(a.kind) - RANKS.indexOf(b.kind) || Number(first < second) - Number(first > second);
}

export function problems({ clusters, pools, rollout }: FleetStatus): Problem[] {
  const staleFeeds = new Set(clusters.filter(({ feed }) => feed?.stale).map(({ name }) => name));
  const findings = [
    ...(rollout ? rolloutProblems(rollout) : []),
    ...clusters.flatMap((cluster) => [...clusterProblems(cluster)]),
    ...pools.flatMap(poolProblems),
  ];
  return findings
    .filter(({ kind, cluster = '' }) => kind !== 'feed-lagging' || !staleFeeds.has(cluster))
    .map((finding): Problem => ({ severity: KINDS[finding.kind], ...finding, advice: ADVICE[finding.kind] }))
    .sort(byRank);
}
