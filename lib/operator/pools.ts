// The operator API's JSON for pools.
import { z } from 'zod';
import { labelsSchema, poolNameSchema } from '../protocol/names.ts';
import { networkPatchSchema } from '../protocol/network/settings.ts';
import { filtersSchema, keepPodsSchema, poolSettingsSchema } from '../protocol/roster.ts';
import { boundedLabelsSchema, outcomeSchema, phaseSchema } from './api.ts';
import { clearableSettings } from './pool-settings.ts';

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
  labels: z.record(z.string(), z.string()),
  settings: poolSettingsSchema,
  members: z.array(z.string()),
  createdAt: z.iso.datetime(),
});
export type PoolView = z.infer<typeof poolViewSchema>;

export const poolResultSchema = z.object({ outcome: outcomeSchema, pool: poolViewSchema });
export type PoolResult = z.infer<typeof poolResultSchema>;
