// The JSON of the operator API. Under /v1 a field may be added to a reply, but none is removed or changes meaning.
// Requests are strict, so that a misspelt field is refused instead of ignored.
import { z } from 'zod';
import { labelsSchema, nodeNameSchema, poolNameSchema } from '../protocol/names.ts';
import { networkPatchSchema } from '../protocol/network/settings.ts';
import { filtersSchema, keepPodsSchema, poolSettingsSchema } from '../protocol/roster.ts';
import { clearableSettings } from './pool-settings.ts';

export const MAX_LABELS = 64;
export const DEFAULT_TOKEN_SECONDS = 24 * 3600;
export const MAX_TOKEN_SECONDS = 365 * 24 * 3600;
export const MAX_TOKEN_USES = 1000;

const time = z.iso.datetime();
const labels = z.record(z.string(), z.string());

export const boundedLabelsSchema = labelsSchema.refine((given) => Object.keys(given).length <= MAX_LABELS, {
  error: `at most ${MAX_LABELS} labels are allowed`,
});

/** Outside `active`, an operation is under way or was interrupted. Repeating it finishes it. */
const phaseSchema = z.enum(['adding', 'active', 'removing']);

/** `next` is opaque. Send it back as `?after=` for the following page. */
export function pageSchema<T>(item: z.ZodType<T>): z.ZodType<Page<T>> {
  return z.object({ items: z.array(item), next: z.string().optional() });
}
export interface Page<T> {
  readonly items: T[];
  readonly next?: string;
}

const outcomeSchema = z.enum(['created', 'changed', 'unchanged']);
export type Outcome = z.infer<typeof outcomeSchema>;

export const removalSchema = z.object({
  outcome: z.enum(['removed', 'absent']),
  /** What could not be tidied in the cluster itself. */
  warnings: z.array(z.string()),
  /** The Nodes that this call deleted from the cluster. */
  deletedNodes: z.array(z.string()).optional(),
});
export type Removal = z.infer<typeof removalSchema>;

/** What becomes of a removed device's Node. `auto` deletes it if Kubernetes has stopped hearing from it. */
export const nodeFateSchema = z.enum(['auto', 'keep', 'delete']).default('auto');
export type NodeFate = z.infer<typeof nodeFateSchema>;

/** No defaults here: a patch that leaves out a setting, or one filter, must not reset it. */
const someSettingsSchema = z
  .strictObject({
    ...poolSettingsSchema.shape,
    filters: z.strictObject(filtersSchema.shape).partial(),
    keepPodsWhileDark: keepPodsSchema,
    ...clearableSettings,
    network: networkPatchSchema,
  })
  .partial();

/** The whole of what an operator declares about a pool. What is left out gets its default. */
export const poolSpecSchema = z.strictObject({
  labels: boundedLabelsSchema.optional(),
  settings: someSettingsSchema.optional(),
});
export type PoolSpec = z.infer<typeof poolSpecSchema>;

export const newPoolSchema = poolSpecSchema.extend({ name: poolNameSchema });

/** What is left out keeps its value. A null removes a label. */
export const poolPatchSchema = z.strictObject({
  labels: z.record(labelsSchema.keyType, labelsSchema.valueType.nullable()).optional(),
  settings: someSettingsSchema.optional(),
});
export type PoolPatch = z.infer<typeof poolPatchSchema>;

export const poolViewSchema = z.object({
  cluster: z.string(),
  name: z.string(),
  phase: phaseSchema,
  labels,
  settings: poolSettingsSchema,
  members: z.array(z.string()),
  createdAt: time,
});
export type PoolView = z.infer<typeof poolViewSchema>;

export const poolResultSchema = z.object({ outcome: outcomeSchema, pool: poolViewSchema });
export type PoolResult = z.infer<typeof poolResultSchema>;

export const lifetimeSchema = z.strictObject({
  ttlSeconds: z.int().min(1).max(MAX_TOKEN_SECONDS).default(DEFAULT_TOKEN_SECONDS),
});

export const tokenRequestSchema = lifetimeSchema
  .extend({
    maxUses: z.int().min(1).max(MAX_TOKEN_USES).default(1),
    /** Binds the token to one name, which its holder may then take even from an existing Node. */
    node: nodeNameSchema.optional(),
  })
  .refine(({ node, maxUses }) => !node || maxUses === 1, { error: 'a token for one node has one use' });
export type TokenRequest = z.input<typeof tokenRequestSchema>;
export type TokenTerms = z.output<typeof tokenRequestSchema>;

export const tokenViewSchema = z.object({
  id: z.string(),
  cluster: z.string(),
  /** `_cluster` in a token for the cluster's agent. */
  pool: z.string(),
  node: z.string().optional(),
  state: z.enum(['valid', 'spent', 'expired', 'revoked']),
  uses: z.number(),
  maxUses: z.number(),
  createdAt: time,
  expiresAt: time,
});
export type TokenView = z.infer<typeof tokenViewSchema>;

/** The only reply that holds a secret. */
export const newTokenSchema = tokenViewSchema.extend({ token: z.string() });
export type NewToken = z.infer<typeof newTokenSchema>;

export type { ClusterStatus, FleetStatus, PoolStatus } from './status.ts';
