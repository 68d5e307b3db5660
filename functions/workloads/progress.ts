// Where an upgrade stands, and how a change in that is made known: as a Kubernetes Event, and on the fleet's bus.
import { z } from 'zod';
import type { KubeClient } from '../../lib/kube/client.ts';
import { type Workload, workloadId } from '../../lib/protocol/workloads/offers.ts';
import type { Platform } from '../platform/ports.ts';
import type { WorkloadEvent } from './events.ts';
import type { Nodes } from './nodes.ts';

const PHASES = ['Progressing', 'NodesAway', 'AwaitingApproval', 'Blocked', 'Halted', 'Invalid', 'Complete'] as const;
export type Phase = (typeof PHASES)[number];
export const phaseSchema = z.enum(PHASES).optional().catch(undefined);

export interface Progress {
  readonly phase: Phase;
  readonly message: string;
}

/** What one pass over one cluster works with. */
export interface Pass {
  readonly platform: Pick<Platform, 'log' | 'now'> & {
    readonly events: { put(events: readonly WorkloadEvent[]): Promise<void> };
  };
  readonly cluster: string;
  readonly client: KubeClient;
  readonly nodes: Nodes;
  readonly signal: AbortSignal;
}

/** An upgrade that has not moved for this long gets one look a minute, so that a stuck one runs up no bill. */
const PATIENCE_MS = 600_000;

export function isMoving({ phase }: Progress, changedAt: string, now: number): boolean {
  return phase === 'Progressing' && now - Date.parse(changedAt) < PATIENCE_MS;
}

const MOST_NAMED = 3;

/** `shop-1`, or `5 nodes (shop-1, shop-2, shop-3, ...)`. */
export function named(nodes: readonly { readonly name: string }[]): string {
  const names = nodes.slice(0, MOST_NAMED).map(({ name }) => name);
  return nodes.length > MOST_NAMED ? `${nodes.length} nodes (${names.join(', ')}, ...)` : names.join(', ');
}

const isTrouble = (phase: Phase | undefined): boolean =>
  phase === 'Halted' || phase === 'Blocked' || phase === 'Invalid';

function busEventFor(before: Phase | undefined, now: Phase): WorkloadEvent['type'] | undefined {
  if (isTrouble(now)) return 'WorkloadUpgradeHalted';
  if (now === 'Complete') return before && before !== 'Invalid' ? 'WorkloadUpgradeCompleted' : undefined;
  return !before || before === 'Complete' || isTrouble(before) ? 'WorkloadUpgradeStarted' : undefined;
}

/** The object's status is the record, so an Event that is lost here is not sent again. */
export async function announce(
  { platform, cluster, client, signal }: Pass,
  workload: Workload,
  uid: string,
  before: Phase | undefined,
  { phase, message }: Progress,
): Promise<void> {
  if (before === phase) return;
  const type = busEventFor(before, phase);
  const detail = { cluster, workload: workloadId(workload), reason: message };
  const isDaemonSet = workload.kind === 'DaemonSet';
  const at = new Date(platform.now()).toISOString();
  const event = {
    metadata: { generateName: `${workload.name}-` },
    involvedObject: { ...workload, uid, apiVersion: isDaemonSet ? 'apps/v1' : 'rockpool.dev/v1' },
    source: { component: 'rockpool' },
    type: isTrouble(phase) ? 'Warning' : 'Normal',
    ...{ reason: `Upgrade${phase}`, message, count: 1, firstTimestamp: at, lastTimestamp: at },
  };
  await Promise.all([
    type && platform.events.put([{ type, detail }]),
    client.create(`/api/v1/namespaces/${isDaemonSet ? workload.namespace : 'default'}/events`, event, { signal }),
  ]);
}
