// How a version list reaches the fleet. Operators write it as `rollout:` in the version-list file.
import { z } from 'zod';
import { parseLabelSelector } from '../../kube/selectors.ts';
import { parseDuration } from '../../runtime/duration.ts';
import { messageOf } from '../../runtime/errors.ts';

const MAX_WAVES = 20;
const MAX_SECONDS = 30 * 86_400;

const selectorSchema = z
  .string({ error: 'expected a label selector, such as tier=canary' })
  .trim()
  .min(1, { error: 'a selector cannot be empty. Leave it out to select everything' })
  .max(1000)
  .check((context) => {
    try {
      parseLabelSelector(context.value);
    } catch (error) {
      context.issues.push({ code: 'custom', message: messageOf(error), input: context.value });
    }
  });

const durationError = 'expected a length of time of up to 30d, such as 90s, 10m or 1h30m';
const durationSchema = z
  .union([z.string(), z.literal(0)], { error: durationError })
  .refine((text) => (parseDuration(String(text)) ?? Number.POSITIVE_INFINITY) <= MAX_SECONDS, { error: durationError });

const budgetError = 'expected a count, such as 2, or a share, such as 5%';
const budgetSchema = z.union(
  [z.int().min(0, { error: budgetError }), z.string().regex(/^(100|\d{1,2}(\.\d+)?)%$/, { error: budgetError })],
  { error: budgetError },
);

const canaryShape = {
  /** With `pools`, it only says in which clusters to look for them. */
  clusters: selectorSchema.optional(),
  /** Makes this a wave of pools. Their own add-ons move, and the rest of their cluster stays. */
  pools: selectorSchema.optional(),
  soak: durationSchema.optional(),
};

const canarySchema = z
  .strictObject(canaryShape)
  .refine(({ clusters, pools }) => clusters || pools, { error: 'select the canaries with "clusters" or "pools"' });

const waveSchema = z
  .strictObject({
    ...canaryShape,
    /** Of all that the selectors match, counting those that earlier waves took. */
    percent: z.number().gt(0).max(100).optional(),
  })
  .refine(({ clusters, pools, percent }) => clusters || pools || percent, {
    error: 'a wave needs "clusters", "pools" or "percent". The last wave, of all the rest, is added for you',
  });
export type Wave = z.infer<typeof waveSchema>;

/** Parsing changes nothing, so a parsed plan can be sent and parsed again. `{}` updates every cluster at once. */
export const rolloutPlanSchema = z.strictObject({
  canary: canarySchema.optional(),
  /** After these comes a last wave, of all the rest. */
  waves: z.array(waveSchema).max(MAX_WAVES).optional(),
  /** How long a wave must run the release before the next opens. @default 10m, and 0 for a plan with only one wave */
  soak: durationSchema.optional(),
  /** How long a target may take to answer, and then to become healthy. @default 15m */
  timeout: durationSchema.optional(),
  /** How many targets may fail without a halt. No canary may. @default 0 */
  failureBudget: budgetSchema.optional(),
  /** Whether a wave waits for the pools whose maintenance window is closed, or passes over them. @default false */
  waitForWindows: z.boolean().optional(),
});
export type RolloutPlan = z.infer<typeof rolloutPlanSchema>;

/** A plan that was checked when it was given. A later release may have stored it, so unknown fields are ignored. */
export const storedPlanSchema = z.object({
  ...rolloutPlanSchema.shape,
  canary: z.object(canarySchema.shape).optional(),
  waves: z.array(z.object(waveSchema.shape)).optional(),
});
