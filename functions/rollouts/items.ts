// What the cloud keeps about versions: the published list with its rollout, settings, and each cluster's report.
import { z } from 'zod';
import { commonSummarySchema, ROLLOUT_STATES } from '../../lib/operator/rollouts.ts';
import { agentChannelsSchema } from '../../lib/protocol/releases/agent-list.ts';
import { versionListSchema } from '../../lib/protocol/releases/version-list.ts';
import { listPointerSchema } from '../../lib/protocol/versions/assignment.ts';
import { storedPlanSchema } from '../../lib/protocol/versions/plan.ts';
import { ROLLOUT_EVENTS } from '../events.ts';
import type { Partition } from '../platform/table.ts';

const bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array);

/** Of a bundle, an agent release or a version list. Every cluster's agent may read all of these. */
export const publishedBlob = (sha256: string): string => `published/${sha256}`;
/** Of the assignments that are too large for a message. */
export const assignmentBlobs = (clusterUid: string): string => `assignments/${clusterUid}/`;

const openedWaveSchema = z.object({
  at: z.number(),
  /** For a wave with `percent`: the highest rank that it admits. */
  cutoff: z.number().optional(),
  /** The same for pools' agents, whose share is always one of pools. */
  agentCutoff: z.number().optional(),
  /** How many clusters it had when it opened. */
  clusters: z.number(),
});
export type OpenedWave = z.infer<typeof openedWaveSchema>;

const rolloutSchema = z.object({
  state: z.enum(ROLLOUT_STATES),
  plan: storedPlanSchema,
  /** Rises whenever every cluster needs a new assignment. It is the leading part of each generation. */
  epoch: z.number(),
  /** The epoch in which this attempt began. A report from an earlier one says nothing about it. */
  firstEpoch: z.number(),
  startedAt: z.number(),
  endedAt: z.number().optional(),
  /** Who is in a wave follows from the plan and from labels, so this item stays small however large the fleet is. */
  opened: z.array(openedWaveSchema),
  /** When the soak of the last opened wave ends, once it has begun. */
  soakEndsAt: z.number().optional(),
  /** Why it halted. */
  reason: z.string().optional(),
  /** The versions of the agent that had failed when it halted. */
  failedAgents: z.array(z.string()).optional(),
  /** How often an operator has retried any rollout. A node tries an agent again only when this has changed. */
  retries: z.number().optional(),
});
export type Rollout = z.infer<typeof rolloutSchema>;

const rolloutEventSchema = z.object({
  type: z.enum(ROLLOUT_EVENTS),
  detail: z.object({ sequence: z.number(), wave: z.string().optional(), reason: z.string().optional() }),
});
export type RolloutEvent = z.infer<typeof rolloutEventSchema>;

const publicationSchema = z.object({
  list: listPointerSchema,
  publishedAt: z.number(),
  /** A digest of what the operator asked for, by which a repeat is known. */
  intent: z.string(),
  /** These are copied from the list, which saves reading it. */
  channels: versionListSchema.shape.channels,
  /** `signed` is the agent list, which pools are sent as it is. */
  agents: z.object({ channels: agentChannelsSchema, signed: bytes }).optional(),
  updaterImage: z.string().optional(),
  common: commonSummarySchema.optional(),
  /** The public keys in force. */
  keys: z.array(z.string()),
  rollout: rolloutSchema,
  /** The events that led here, until the bus has taken them. */
  owed: z.array(rolloutEventSchema),
});
export type Publication = z.infer<typeof publicationSchema>;

/** It has one item. List and rollout share it, so that one conditional write settles every race between them. */
export const PUBLICATIONS: Partition<Publication> = { name: 'publication', schema: publicationSchema };
export const THE_PUBLICATION = 'fleet';

const settingsSchema = z.object({
  /** These two keep a later cluster or pool of the same name from inheriting the item. */
  clusterUid: z.string(),
  poolCreatedAt: z.number().optional(),
  /** `Settings` as JSON. DynamoDB's own numbers have a narrower range. */
  json: z.string(),
});
export type StoredSettings = z.infer<typeof settingsSchema>;

/** Keyed by `poolKey`, with an empty pool for the cluster's own. */
export const SETTINGS: Partition<StoredSettings> = { name: 'addon-settings', schema: settingsSchema };

const standingSchema = z.object({
  clusterUid: z.string(),
  /** When the registry last showed this device to be the cluster's agent, and the cluster's labels then. */
  vouched: z.object({ device: z.string(), labels: z.record(z.string(), z.string()), at: z.number() }),
  /** The revision rises when the digest of the cluster's labels, pools and settings changes. */
  profile: z.object({ revision: z.number(), digest: z.string() }).optional(),
  /** As it arrived, packed. That is about a tenth of the bytes to write and to read. */
  report: bytes,
  receivedAt: z.number(),
  requestId: z.number(),
  /** Packed: since when each outcome in the report has been `progressing`. */
  progressing: bytes.optional(),
});
export type Standing = z.infer<typeof standingSchema>;

/** Keyed by the cluster's name. Its first report makes it. */
export const STANDINGS: Partition<Standing> = { name: 'standing', schema: standingSchema };
