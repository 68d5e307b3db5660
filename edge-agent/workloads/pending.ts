// The upgrades that are under way on this node, or that wait, as a person there sees them.
import { RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { type DaemonOffer, offersIn, type StaticPodReport, workloadId } from '../../lib/protocol/workloads/offers.ts';
import type { Ledger } from './ledger.ts';
import type { OwnNode } from './own-node.ts';

export interface Pending {
  readonly workload: string;
  readonly revision: string;
  /** Only one that is `waiting` can be applied. One that is `held` would be, but for `reason`. */
  readonly state: Exclude<StaticPodReport['state'], 'running'> | 'held';
  readonly reason?: string;
  readonly changes: readonly string[];
  readonly subject: { readonly kind: 'StaticPodSet'; readonly name: string } | DaemonOffer;
}

export interface Situation {
  readonly node: OwnNode | undefined;
  readonly ledger: Ledger;
  readonly isOnline: boolean;
}

function holdOn(offer: DaemonOffer, { node, isOnline }: Situation): string | undefined {
  if (!isOnline) return 'This node is offline, and only the cluster can make the new pod. The old one keeps running.';
  const isRelayed = node?.spec.taints.some(({ key }) => key === RELAYED_TAINT);
  return isRelayed ? 'This node has only just come back online. Try again in a minute.' : offer.held;
}

function reasonFor({ state, reason }: StaticPodReport, isOnline: boolean): string | undefined {
  if (state === 'pulling')
    return isOnline ? 'Its images are being fetched.' : 'Its images cannot be fetched while this node is offline.';
  if (state === 'ready') return "It needs no approval, and will be applied when it is this node's turn.";
  if (state === 'trying') return 'The new pod is being checked.';
  if (state === 'reverted') return `It failed, and was taken back: ${reason}. It is not tried again.`;
  return state === 'blocked' ? `Nothing was changed: ${reason}.` : undefined;
}

export function pendingIn(situation: Situation): Pending[] {
  const all: Pending[] = [];
  for (const [name, { report, next }] of situation.ledger.entries) {
    if (!report || report.state === 'running') continue;
    const subject = { kind: 'StaticPodSet', name } as const;
    const { revision, state } = report;
    all.push({
      workload: workloadId(subject),
      revision,
      state,
      reason: reasonFor(report, situation.isOnline),
      changes: next?.changes ?? [],
      subject,
    });
  }
  for (const offer of offersIn(situation.node?.metadata.annotations ?? {})) {
    if (offer.kind !== 'DaemonSet') continue;
    const reason = holdOn(offer, situation);
    const { revision, changes } = offer;
    all.push({
      workload: workloadId(offer),
      revision,
      state: reason ? 'held' : 'waiting',
      reason,
      changes,
      subject: offer,
    });
  }
  return all.sort((a, b) => (a.workload < b.workload ? -1 : 1));
}

const STATES: Readonly<Record<Pending['state'], string>> = {
  waiting: 'waits for approval',
  held: 'cannot be applied now',
  pulling: 'not ready yet',
  ready: 'waits for its turn',
  trying: 'being applied',
  reverted: 'failed',
  blocked: 'blocked',
};

export function describePending({ workload, state, reason, changes }: Pending): string {
  return [
    `${workload}: ${STATES[state]}`,
    ...[...(reason ? [reason] : []), ...changes].map((line) => `    ${line}`),
  ].join('\n');
}
