// The operator API for what fits add-ons to one cluster or pool: values, switches and the Ingress domain.
import { z } from 'zod';
import { isSubdomain } from '../kube/selectors.ts';
import { clusterNameSchema, poolNameSchema } from '../protocol/names.ts';
import { addonNameSchema, scalarSchema } from '../protocol/releases/addon.ts';
import type { ClusterFilter, OperatorClient } from './client.ts';

/** Of the settings as JSON. Every pool's travel in its cluster's assignment. */
export const MAX_SETTINGS_BYTES = { cluster: 64 * 1024, pool: 8 * 1024 } as const;
const MAX_CHANGES = 500;
export const MAX_CHANGES_BYTES = 1024 * 1024;

export const valueNameSchema = z.string().regex(/^[A-Za-z][A-Za-z0-9_-]{0,62}$/, {
  error: 'a value\'s name starts with a letter, and has up to 63 letters, digits, "-" or "_"',
});
export const domainSchema = z
  .string()
  .refine(isSubdomain, { error: 'expected a domain in lower case, such as apps.east.example.com' });
export const prometheusSchema = z
  .string()
  .max(500)
  .refine((text) => /^https?:\/\/[^\s@?#]+$/.test(text) && URL.canParse(text), {
    error: 'expected an http or https URL with no password or query, such as https://prometheus.east.example.com',
  });

/** A pool has only values. */
export const settingsSchema = z.object({
  values: z.record(z.string(), scalarSchema).default({}),
  /** Switches, by add-on. */
  addons: z.record(z.string(), z.boolean()).default({}),
  ingressDomain: z.string().optional(),
  /** Where a central Prometheus reaches the cluster's own. */
  prometheus: z.string().optional(),
});
export type Settings = z.infer<typeof settingsSchema>;

/** What is left out keeps its value, unless `replace` is set. A null removes. */
const changeSchema = z
  .strictObject({
    cluster: clusterNameSchema,
    pool: poolNameSchema.optional(),
    replace: z.boolean().optional(),
    values: z.record(valueNameSchema, scalarSchema.nullable()).optional(),
    addons: z.record(addonNameSchema, z.boolean().nullable()).optional(),
    ingressDomain: domainSchema.nullable().optional(),
    prometheus: prometheusSchema.nullable().optional(),
  })
  .refine(({ pool, addons, ingressDomain, prometheus }) => !pool || !(addons || ingressDomain || prometheus), {
    error: "a pool has only values. Switches, the Ingress domain and Prometheus are its cluster's",
  });
export type SettingsChange = z.infer<typeof changeSchema>;

export const settingsRequestSchema = z.strictObject({ changes: z.array(changeSchema).max(MAX_CHANGES) });

const settingsViewSchema = settingsSchema.extend({ cluster: z.string(), pool: z.string().optional() });
export type SettingsView = z.infer<typeof settingsViewSchema>;

/** In the order of the changes. */
const settingsResultSchema = z.object({ outcomes: z.array(z.enum(['changed', 'unchanged'])) });
export type SettingsOutcome = z.infer<typeof settingsResultSchema>['outcomes'][number];

function merged<Value>(
  before: Record<string, Value>,
  change: Record<string, Value | null> = {},
): Record<string, Value> {
  const entries = Object.entries({ ...before, ...change });
  return Object.fromEntries(entries.flatMap(([name, value]) => (value === null ? [] : [[name, value]])));
}

export function applyChange(stored: Settings | undefined, change: SettingsChange): Settings {
  const before = stored && !change.replace ? stored : settingsSchema.parse({});
  const { ingressDomain = before.ingressDomain, prometheus = before.prometheus } = change;
  return {
    values: merged(before.values, change.values),
    addons: merged(before.addons, change.addons),
    ...(ingressDomain && { ingressDomain }),
    ...(prometheus && { prometheus }),
  };
}

export function listSettings(operator: OperatorClient, filter: ClusterFilter = {}): Promise<SettingsView[]> {
  return operator.list('/v1/values', filter, settingsViewSchema);
}

/** Changes travel together where they fit, so that 300 pools cause one new assignment and not 300. */
export async function changeSettings(
  operator: OperatorClient,
  changes: readonly SettingsChange[],
): Promise<SettingsOutcome[]> {
  const batches: SettingsChange[][] = [];
  let bytes = Number.POSITIVE_INFINITY;
  for (const change of changes) {
    const size = Buffer.byteLength(JSON.stringify(change)) + 20;
    if (bytes + size > MAX_CHANGES_BYTES || batches.at(-1)?.length === MAX_CHANGES) {
      batches.push([]);
      bytes = 0;
    }
    batches.at(-1)?.push(change);
    bytes += size;
  }
  const outcomes: SettingsOutcome[] = [];
  for (const batch of batches) {
    outcomes.push(...(await operator.call('PATCH', '/v1/values', settingsResultSchema, { changes: batch })).outcomes);
  }
  return outcomes;
}
