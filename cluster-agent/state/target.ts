// What the updater asks of the manager: which releases to run, and the facts that shape them.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { canonicalJson } from '../../lib/runtime/json.ts';
import { StoredDocument } from './secrets.ts';

/** The bundle is in the `BlobStore` under its digest, and its signature has been checked. */
const releaseRefSchema = z.object({ version: z.string(), digest: z.string().regex(/^[0-9a-f]{64}$/) });
export type TargetRelease = z.infer<typeof releaseRefSchema>;

const valuesSchema = z.record(z.string(), z.json());

const targetPoolSchema = z.object({
  name: z.string(),
  labels: z.record(z.string(), z.string()),
  values: valuesSchema,
  /** For a pool that is ahead of the cluster or behind it. Only per-pool add-ons follow this. */
  release: releaseRefSchema.optional(),
});

export const targetSchema = z.object({
  format: z.literal(1),
  release: releaseRefSchema,
  cluster: z.object({ name: z.string(), ingressDomain: z.string().optional() }),
  values: valuesSchema,
  /** The operator's, by add-on. */
  switches: z.record(z.string(), z.boolean()),
  pools: z.array(targetPoolSchema),
});
export type Target = z.infer<typeof targetSchema>;

export const TARGET = new StoredDocument('addons-target', targetSchema);

/** The same for equal targets, whatever the order of their members. A status names its target by this. */
export function targetId(target: Target): string {
  return createHash('sha256').update(canonicalJson(target)).digest('hex').slice(0, 32);
}
