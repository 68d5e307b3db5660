// The StaticPodSet resource, as the cloud and the nodes read it.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { canonicalJson } from '../../runtime/json.ts';
import { UPGRADE_MODES } from './offers.ts';
import { selectorSchema, textMapSchema } from './placement.ts';

export const STATIC_POD_SETS = { group: 'rockpool.dev', resource: 'staticpodsets' } as const;
export const STATIC_POD_SETS_PATH = `/apis/${STATIC_POD_SETS.group}/v1/${STATIC_POD_SETS.resource}`;

const containerSchema = z.looseObject({ name: z.string(), image: z.string(), imagePullPolicy: z.string().optional() });

const templateSchema = z.object({
  metadata: z.object({ namespace: z.string(), labels: textMapSchema, annotations: textMapSchema }),
  spec: z.looseObject({ containers: z.array(containerSchema), initContainers: z.array(containerSchema).optional() }),
});
export type Template = z.infer<typeof templateSchema>;

/** The API server has filled in the defaults. */
export const staticPodSetSchema = z.object({
  metadata: z.object({ name: z.string(), uid: z.string(), resourceVersion: z.string(), generation: z.number() }),
  spec: z.object({
    nodeSelector: selectorSchema,
    upgrade: z.enum(UPGRADE_MODES),
    maxUnavailable: z.union([z.number(), z.string()]),
    minReadySeconds: z.number(),
    progressDeadlineSeconds: z.number(),
    adopt: z.boolean(),
    template: templateSchema,
  }),
});
export type StaticPodSet = z.infer<typeof staticPodSetSchema>;

/** Nodes store this, so a change to how it is made would restart every static pod. */
export function revisionOf(template: Template): string {
  return createHash('sha256').update(canonicalJson(template)).digest('hex').slice(0, 10);
}
