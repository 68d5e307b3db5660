// What the API server says of nodes: whether they are there, and when their kubelets last reached it.
import { z } from 'zod';
import type { KubeClient } from '../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../lib/kube/resources.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { FIELD_MANAGER } from '../registry/cluster-access.ts';
import { type Node, nodeSchema } from './node-marks.ts';

export interface Sighting {
  readonly node: Node;
  /** When kubelet last renewed the Lease itself, by the API server's clock. */
  readonly directAt: number;
  /** Until when that shows the node to be in touch. */
  readonly freshUntil: number;
}

export interface Sightings {
  readonly takenAt: number;
  /** Only nodes that are registered. */
  readonly byName: ReadonlyMap<string, Sighting>;
}

const leaseSchema = z.object({
  metadata: z.object({
    name: z.string(),
    managedFields: z.array(z.object({ manager: z.string().optional(), time: z.string().optional() })).default([]),
  }),
  spec: z.object({ leaseDurationSeconds: z.number().default(40) }).prefault({}),
});
type Lease = z.infer<typeof leaseSchema>;

function sightingOf(node: Node, lease: Lease | undefined): Sighting {
  // `renewTime` is by the node's own clock, and the relay writes it too. These times are the API server's, per writer.
  const writes = (lease?.metadata.managedFields ?? []).filter(({ manager }) => manager !== FIELD_MANAGER);
  const directAt = Math.max(0, ...writes.map(({ time }) => Date.parse(time ?? '') || 0));
  // kubelet renews four times per duration. One renewal may be missed, and the time is cut to whole seconds.
  return { node, directAt, freshUntil: directAt + (lease?.spec.leaseDurationSeconds ?? 0) * 500 + 1000 };
}

/** For one pool. */
export async function sightNodes(
  client: KubeClient,
  names: readonly string[],
  takenAt: number,
  signal: AbortSignal,
): Promise<Sightings> {
  const byName = new Map<string, Sighting>();
  await forEachLimited(names, 8, async (name) => {
    const node = await client.find(`${NODES_PATH}/${name}`, nodeSchema, { signal });
    // One after the other, since each request that is under way takes a connection, and so a handshake.
    if (node)
      byName.set(name, sightingOf(node, await client.find(`${NODE_LEASES_PATH}/${name}`, leaseSchema, { signal })));
  });
  return { takenAt, byName };
}

/** For all of a cluster's pools, in two lists. */
export async function sightCluster(client: KubeClient, now: () => number, signal: AbortSignal): Promise<Sightings> {
  const nodes = await client.list(NODES_PATH, nodeSchema, { signal });
  const takenAt = now();
  const leases = await client.list(NODE_LEASES_PATH, leaseSchema, { signal });
  const leaseOf = new Map(leases.map((lease) => [lease.metadata.name, lease]));
  const byName = new Map(nodes.map((node) => [node.metadata.name, sightingOf(node, leaseOf.get(node.metadata.name))]));
  return { takenAt, byName };
}
