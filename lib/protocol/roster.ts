// A pool's roster: its members with their keys, and its settings. The cloud signs it, and peers trust nothing else.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { parseDuration } from '../runtime/duration.ts';
import { dataBudgetSchema } from './budget.ts';
import { ProtocolError } from './envelope.ts';
import { deviceIdSchema, MAX_POOL_SIZE, nodeNameSchema, poolNameSchema } from './names.ts';
import { networkSettingsSchema } from './network/settings.ts';
import { channelNameSchema } from './releases/channel.ts';
import { sealJson, unsealJson } from './signatures.ts';
import { graceSecondsSchema } from './timing.ts';
import { maintenanceWindowSchema } from './versions/window.ts';

export const MAX_FILTER_CLIENTS = 16;

/** Each is the product name at the start of a User-Agent, such as `kube-proxy`, or `*` for every client. */
const clientsSchema = z
  .array(
    z.string().regex(/^(\*|[\w.+-]{1,63})$/, {
      error: 'must be "*", or what a User-Agent has before its first "/", such as kube-proxy',
    }),
  )
  .max(MAX_FILTER_CLIENTS);

/** For each filter, the clients that it applies to. */
export const filtersSchema = z.object({
  serviceTopology: clientsSchema,
  nodePorts: clientsSchema,
  cloudOnlyServices: clientsSchema,
  poolNodes: clientsSchema,
});
export type Filters = z.infer<typeof filtersSchema>;
export type FilterName = keyof Filters;

const NOT_A_STAY = 'must be "forever", 0, or a time such as 90s, 12h or 7d';

export const keepPodsSchema = z
  .union([z.string(), z.literal(0)], { error: NOT_A_STAY })
  .transform(String)
  .refine((text) => text === 'forever' || parseDuration(text) !== undefined, { error: NOT_A_STAY });

const DEFAULT_FILTERS: Filters = {
  serviceTopology: ['kube-proxy', 'coredns', 'nginx-ingress-controller'],
  nodePorts: ['kube-proxy'],
  cloudOnlyServices: ['kube-proxy'],
  poolNodes: [],
};

/** A setting with a default may be missing from a pool or roster that was stored before it existed. */
export const poolSettingsSchema = z.object({
  /** Whether the cloud renews the Leases of members that cannot reach the API server. */
  heartbeatRelay: z.boolean(),
  /** Whether it does so for the other members too, which saves their bytes. It needs `heartbeatRelay`. */
  metered: z.boolean().optional(),
  /** Members that stand first when a leader is needed. They never displace one that works. */
  preferredLeaders: z.array(nodeNameSchema).max(10),
  filters: filtersSchema
    .partial()
    .transform((given): Filters => ({ ...DEFAULT_FILTERS, ...given }))
    .prefault({}),
  /** How long pods stay on the nodes of a dark pool. With 0, Kubernetes alone decides. */
  keepPodsWhileDark: keepPodsSchema.default('forever'),
  /** Absent while all of it is as by default, which is off. */
  network: networkSettingsSchema.optional(),
  /** Bytes a month. Passing it raises an event, and stops nothing. */
  dataBudget: dataBudgetSchema.optional(),
  /** The channel that the pool's agents follow, if not the default one. */
  channel: channelNameSchema.optional(),
  /** When the pool's agents may be upgraded. Without one, at any time. */
  maintenanceWindow: maintenanceWindowSchema.optional(),
});
export type PoolSettings = z.infer<typeof poolSettingsSchema>;

export const DEFAULT_POOL_SETTINGS = poolSettingsSchema.parse({ heartbeatRelay: true, preferredLeaders: [] });

export function isMetered({ metered = false, heartbeatRelay }: PoolSettings): boolean {
  return metered && heartbeatRelay;
}

export const memberSchema = z.object({
  node: nodeNameSchema,
  device: deviceIdSchema,
  /** The device's public key, as base64 DER. */
  key: z.base64(),
  /** During a rotation, the key that will replace it. Both count until the device confirms the change. */
  nextKey: z.base64().optional(),
  /** When the device should replace its key, by the cloud's clock. */
  rotateAt: z.number().optional(),
  /** Set until the Node of this name vouches for the device. The cloud does nothing to that Node meanwhile. */
  unproven: z.boolean().optional(),
});
export type Member = z.infer<typeof memberSchema>;

/** The keys by which a member is known. */
export function keysOf({ key, nextKey }: Pick<Member, 'key' | 'nextKey'>): string[] {
  return nextKey ? [key, nextKey] : [key];
}

const rosterSchema = z.object({
  pool: poolNameSchema,
  /** Rises with every change. */
  version: z.int(),
  graceSeconds: graceSecondsSchema,
  settings: poolSettingsSchema,
  members: z.array(memberSchema).max(MAX_POOL_SIZE),
});
export type Roster = z.infer<typeof rosterSchema>;

export function sealRoster(roster: Roster, clusterKey: KeyObject): Buffer {
  return sealJson('roster', roster, clusterKey);
}

export function openRoster(sealed: Buffer, clusterKey: KeyObject, pool: string): Roster {
  const roster = unsealJson('roster', sealed, clusterKey, rosterSchema);
  if (roster.pool !== pool) throw new ProtocolError(`the roster is for pool "${roster.pool}", not "${pool}"`);
  return roster;
}
