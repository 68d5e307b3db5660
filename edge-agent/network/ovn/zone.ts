// Discovers from the Node's annotations how OVN-Kubernetes is laid out, and remembers it for a boot without the cloud.
import { join } from 'node:path';
import { z } from 'zod';
import { type Cidr, cidrSchema, subtractRanges } from '../../../lib/protocol/network/ranges.ts';
import { InputError, messageOf } from '../../../lib/runtime/errors.ts';
import { readIfPresent } from '../../../lib/runtime/files.ts';
import { jsonIn } from '../../../lib/runtime/json.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';

const SUBNETS = 'k8s.ovn.org/node-subnets';
const TRANSIT_ADDRESS = 'k8s.ovn.org/node-transit-switch-port-ifaddr';
const ZONE_NAME = 'k8s.ovn.org/zone-name';
const NODE_TIMEOUT_MS = 3000;

export type Annotations = Readonly<Record<string, string>>;

export const zoneSchema = z.object({
  format: z.literal(1),
  name: z.string(),
  /** Whether the cluster has a database for each zone, and a transit switch between them. */
  isOneOfMany: z.boolean(),
  /** This node's. */
  subnet: cidrSchema,
});
export type Zone = z.infer<typeof zoneSchema>;

/** Older releases write one subnet as a string. */
const subnetsSchema = z.object({ default: z.union([z.string().transform((one) => [one]), z.array(z.string())]) });

export function zoneOf(node: string, annotations: Annotations): Zone {
  const subnets = subnetsSchema.safeParse(jsonIn(annotations[SUBNETS])).data?.default;
  const subnet = subnets?.find((each) => cidrSchema.safeParse(each).success);
  if (!subnet) {
    throw new InputError(
      `The annotation ${SUBNETS} gives the Node ${node} no IPv4 subnet. Wait for OVN-Kubernetes to set the node up; a cluster with IPv6 alone is not supported.`,
    );
  }
  const isOneOfMany = annotations[TRANSIT_ADDRESS] !== undefined;
  // The newest releases have a zone for each node, and no longer write its name.
  return { format: 1, name: annotations[ZONE_NAME] ?? (isOneOfMany ? node : 'global'), isOneOfMany, subnet };
}

/** It exists while the database may hold rows that this node has to remove. */
export function zoneFile(stateDir: string): string {
  return join(stateDir, 'network', 'ovn.json');
}

export async function recallZone(stateDir: string): Promise<Zone | undefined> {
  return zoneSchema.safeParse(jsonIn((await readIfPresent(zoneFile(stateDir)))?.toString())).data;
}

/** `pods` are this node's ranges in the map. */
export async function discoverZone(
  { node, stateDir }: { readonly node: string; readonly stateDir: string },
  pods: readonly Cidr[],
  annotations: (signal: AbortSignal) => Promise<Annotations>,
  signal: AbortSignal,
): Promise<Zone> {
  using scope = new Scope(signal, NODE_TIMEOUT_MS);
  const zone = await annotations(scope.signal).then(
    (found) => zoneOf(node, found),
    async (error: unknown) => {
      const remembered = await recallZone(stateDir);
      if (remembered) return remembered;
      throw new InputError(
        `Cannot read the Node ${node}, whose annotations describe OVN-Kubernetes: ${messageOf(error)}. The agent has to reach the API server once.`,
      );
    },
  );
  if (subtractRanges([zone.subnet], pods).length > 0) {
    throw new InputError(
      `OVN-Kubernetes gives this node's pods ${zone.subnet}, but other pools send it ${pods.join(', ') || 'nothing'}. Wait for the next map, or correct the ranges that were set by hand.`,
    );
  }
  return zone;
}
