// How much of a Node offers may take. All its annotations share 256 kB, and each change sends them down its link.
import {
  type DaemonOffer,
  offerKey,
  offerKeysIn,
  offersIn,
  type Workload,
} from '../../lib/protocol/workloads/offers.ts';
import type { NodeView } from './nodes.ts';

/** Each kind has its own, so that whoever may write DaemonSets cannot crowd out a static pod. */
export const MOST_OFFERS = { DaemonSet: 20, StaticPodSet: 100 } as const;
/** Only a DaemonSet's has a part of any length. */
const MAX_OFFER_BYTES = 4 * 1024;

/** A workload that has an offer on a node keeps its place there. */
export function hasRoom({ annotations }: NodeView, workload: Workload): boolean {
  const most = MOST_OFFERS[workload.kind];
  if (offerKeysIn(annotations).length < most || offerKey(workload) in annotations) return true;
  return offersIn(annotations).filter(({ kind }) => kind === workload.kind).length < most;
}

/** With as many of its changes as fit. */
export function fitted(whole: DaemonOffer): DaemonOffer {
  let offer = whole;
  for (let kept = whole.changes.length - 1; kept >= 0; kept--) {
    if (Buffer.byteLength(JSON.stringify(offer)) <= MAX_OFFER_BYTES) break;
    offer = { ...whole, changes: [...whole.changes.slice(0, kept), 'and more'] };
  }
  return offer;
}
