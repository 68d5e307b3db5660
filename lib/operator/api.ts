// What all the JSON of the operator API shares. Under /v1 a field may be added to a reply, but none is removed or
// changes meaning. Requests are strict, so that a misspelt field is refused instead of ignored.
import { z } from 'zod';
import { labelsSchema } from '../protocol/names.ts';

export const MAX_LABELS = 64;

export const boundedLabelsSchema = labelsSchema.refine((given) => Object.keys(given).length <= MAX_LABELS, {
  error: `at most ${MAX_LABELS} labels are allowed`,
});

/** Outside `active`, an operation is under way or was interrupted. Repeating it finishes it. */
export const phaseSchema = z.enum(['adding', 'active', 'removing']);

/** `next` is opaque. Send it back as `?after=` for the following page. */
export function pageSchema<T>(item: z.ZodType<T>): z.ZodType<Page<T>> {
  return z.object({ items: z.array(item), next: z.string().optional() });
}
export interface Page<T> {
  readonly items: T[];
  readonly next?: string;
}

export const outcomeSchema = z.enum(['created', 'changed', 'unchanged']);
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
