// Nodes for the plans. `a-1` is in the pool `a`.
import type { NodeView } from '../../../functions/workloads/nodes.ts';
import { type Offer, offerKey } from '../../../lib/protocol/workloads/offers.ts';

export function nodeView(name: string, changes: Partial<NodeView> = {}): NodeView {
  const basics = { labels: {}, annotations: {}, taints: [], reachable: true, cordoned: false };
  return { name, pool: name.split('-')[0], ...basics, ...changes };
}

/** A node's annotations with this many offers of other workloads. */
export function crowd(kind: Offer['kind'], count: number): Record<string, string> {
  const offers = Array.from({ length: count }, (_, index): Offer => {
    const name = `other-${index}`;
    return kind === 'DaemonSet'
      ? { kind, name, namespace: 'x', revision: 'r', pod: 'p', changes: [] }
      : { kind, name, go: false };
  });
  return Object.fromEntries(offers.map((offer) => [offerKey(offer), JSON.stringify(offer)]));
}
