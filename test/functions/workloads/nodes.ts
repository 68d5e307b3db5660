// Nodes for the plans. `a-1` is in the pool `a`.
import type { NodeView } from '../../../functions/workloads/nodes.ts';

export function nodeView(name: string, changes: Partial<NodeView> = {}): NodeView {
  const basics = { labels: {}, annotations: {}, taints: [], reachable: true, cordoned: false };
  return { name, pool: name.split('-')[0], ...basics, ...changes };
}
