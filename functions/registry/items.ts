// The registry: the clusters and pools that operators have declared, and each pool's members.
import { z } from 'zod';
import { resourceSchema } from '../../lib/kube/resources.ts';
import { eksClusterSchema } from '../../lib/operator/clusters.ts';
import { FEATURES } from '../../lib/operator/features.ts';
import { memberSchema, poolSettingsSchema } from '../../lib/protocol/roster.ts';
import type { Partition } from '../platform/table.ts';
import { memberKeys } from './member-keys.ts';

/** In the order in which they are done. */
export const FOLLOW_UPS = [
  'announce',
  'releasePods',
  'stopFeed',
  'stopAddons',
  'dropCredentials',
  'startFeed',
  'reissueRosters',
] as const;
export type FollowUp = (typeof FOLLOW_UPS)[number];

const clusterSchema = z.object({
  name: z.string(),
  /** New each time a cluster is added, so that a reused name inherits no key, feed or token. */
  uid: z.string(),
  /** Absent if the cloud cannot reach the cluster, which then only dials out and has no feature but add-ons. */
  server: z.string().optional(),
  /** Present if the functions sign in with IAM. Otherwise a secret holds the whole connection. */
  eks: z.object({ ...eksClusterSchema.shape, ca: z.string().optional(), serverName: z.string().optional() }).optional(),
  features: z.array(z.enum(FEATURES)).default(['pools', 'holds']),
  /** Tells this cluster from another at the same address. */
  kubeSystemUid: z.string().optional(),
  /** Where the updater and the manager find the API server, if not through its Service. */
  podsApiServer: z.string().optional(),
  labels: z.record(z.string(), z.string()),
  graceSeconds: z.number(),
  /** What the feed carries. Without pools there is no feed, and this is empty. */
  resources: z.array(resourceSchema),
  createdAt: z.number(),
  /** What the last change still calls for. It is written with the change, so that a repeat can finish it. */
  followUps: z.array(z.enum(FOLLOW_UPS)).optional(),
  /** Set once removal has begun. Nothing may be added to the cluster from then on. */
  removing: z.boolean().optional(),
});
export type Cluster = z.infer<typeof clusterSchema>;

/** Keyed by name. */
export const CLUSTERS: Partition<Cluster> = { name: 'cluster', schema: clusterSchema };

const poolSchema = z.object({
  cluster: z.string(),
  name: z.string(),
  labels: z.record(z.string(), z.string()),
  settings: poolSettingsSchema,
  members: z.array(memberSchema),
  /** Former members whose names stay taken until they are removed or replaced. */
  revoked: z.array(memberSchema.extend({ withdrawn: z.boolean().optional() })).optional(),
  /** Starts at the time of creation, so that it also rises across a removal. */
  rosterVersion: z.number(),
  createdAt: z.number(),
  /** Set until PoolCreated has been sent. */
  unannounced: z.boolean().optional(),
  /** Present once removal has begun: the former members whose devices and Nodes are still to be let go. */
  leaving: z.array(memberSchema).optional(),
});
export type Pool = z.infer<typeof poolSchema>;

/** Keyed by `poolKey`. */
export const POOLS: Partition<Pool> = { name: 'pool', schema: z.compile(poolSchema), asJson: true, aside: memberKeys };

/** With an empty pool name, this is the prefix of all the cluster's pools. */
export function poolKey(cluster: string, pool: string): string {
  return `${cluster}/${pool}`;
}
