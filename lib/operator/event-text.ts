// An event as a sentence, for the CLI and the dashboard. It may quote a device, so it is to be shown as text.
import { sizeText } from '../runtime/size-text.ts';
import type { EventType } from './event-types.ts';
import type { TimelineEvent } from './timeline.ts';

type Detail = TimelineEvent['detail'];

const because = (reason: string | undefined): string => (reason ? `: ${reason}` : '');

const SENTENCES: Readonly<Record<EventType, (detail: Detail) => string>> = {
  ClusterAdded: () => 'the cluster was added',
  PoolCreated: () => 'the pool was created',
  NodeEnrolled: ({ node }) => `${node} joined`,
  PoolReturned: () => 'the pool is back in touch',
  LeaderChanged: ({ leader, previous }) => (previous ? `${leader} took the lead from ${previous}` : `${leader} leads`),
  NodeDirect: ({ node, previous }) => `${node} reaches the API server${previous ? ` again (it was ${previous})` : ''}`,
  NodeRelayed: ({ node }) => `${node} cannot reach the API server, and its heartbeat is relayed`,
  NodeDead: ({ node, previous }) => (previous === 'dark' ? `${node} did not return with its pool` : `${node} is dead`),
  PoolDark: () => 'the pool went dark: no report, and no kubelet reaches the API server',
  DataBudgetAtRisk: ({ forecast = 0, budget = 0 }) =>
    `heading for ${sizeText(forecast)} this month, over the budget of ${sizeText(budget)}`,
  DataBudgetExceeded: ({ used = 0, budget = 0 }) =>
    `${sizeText(used)} used this month, over the budget of ${sizeText(budget)}`,
  NodeRevoked: ({ node }) => `${node} was revoked`,
  NodeRemoved: ({ node }) => `${node} was removed`,
  PoolRemoved: () => 'the pool was removed',
  ClusterRemoved: () => 'the cluster was removed',
  VersionListPublished: ({ sequence }) => `version list ${sequence} was published`,
  RolloutStarted: ({ reason }) => `the rollout started${because(reason)}`,
  RolloutPaused: ({ reason }) => `the rollout was paused${because(reason)}`,
  RolloutResumed: () => 'the rollout was resumed',
  WaveOpened: ({ wave }) => `wave "${wave}" opened`,
  RolloutHalted: ({ wave, reason }) => `the rollout halted${wave ? ` in wave "${wave}"` : ''}${because(reason)}`,
  RolloutAborted: ({ reason }) => `the rollout was aborted${because(reason)}`,
  RolloutCompleted: () => 'the rollout is complete',
  WorkloadUpgradeStarted: ({ workload, reason }) => `${workload} began to upgrade${because(reason)}`,
  WorkloadUpgradeHalted: ({ workload, reason }) => `the upgrade of ${workload} halted${because(reason)}`,
  WorkloadUpgradeCompleted: ({ workload, reason }) => `${workload} is upgraded${because(reason)}`,
};
const BY_TYPE = new Map(Object.entries(SENTENCES));

/** An event of a later release is shown as its fields. */
export function eventText({ type, detail }: Pick<TimelineEvent, 'type' | 'detail'>): string {
  return BY_TYPE.get(type)?.(detail) ?? JSON.stringify(detail);
}

/** Such as `shops/leeds`, or `rollout 4`. */
export function eventPlace({ detail: { cluster, pool, sequence } }: Pick<TimelineEvent, 'detail'>): string {
  return sequence === undefined ? [cluster, pool].filter(Boolean).join('/') : `rollout ${sequence}`;
}
