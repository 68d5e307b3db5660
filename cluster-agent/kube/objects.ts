// Objects of any kind as plain JSON: what is wanted, what is live, and the names that tell them apart.
import { z } from 'zod';
import type { JsonObject } from '../../lib/protocol/releases/json.ts';
import { groupKindOf, isManifest, type Manifest } from '../../lib/protocol/releases/manifest.ts';

const textMapSchema = z.record(z.string(), z.string());

const fieldOwnerSchema = z.object({
  manager: z.string().optional(),
  operation: z.string().optional(),
  subresource: z.string().optional(),
  fieldsV1: z.custom<JsonObject>().optional(),
});

const metadataSchema = z.object({
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  generation: z.number().optional(),
  deletionTimestamp: z.string().optional(),
  finalizers: z.array(z.string()).optional(),
  labels: textMapSchema.optional(),
  annotations: textMapSchema.optional(),
  managedFields: z.array(fieldOwnerSchema).optional(),
});

export type LiveObject = Manifest & { readonly metadata: z.infer<typeof metadataSchema> };

export const liveObjectSchema = z.custom<LiveObject>(
  (value) => isManifest(value) && metadataSchema.safeParse(value.metadata).success,
  { error: 'the answer is not a Kubernetes object' },
);

export interface ObjectRef {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
}

export function refOf({ apiVersion, kind, metadata }: Manifest): ObjectRef {
  return { apiVersion, kind, namespace: metadata.namespace || undefined, name: metadata.name };
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** An object's identity. It leaves out the version, so that a move to a newer API is not a new object. */
export function keyOf(ref: ObjectRef): string {
  return `${groupKindOf(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

/** As people read it: `Deployment dns/coredns`. */
export function describeRef({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** The fields that a manager has applied and nobody has changed since. */
export function appliedFields(live: LiveObject, fieldManager: string): JsonObject | undefined {
  return live.metadata.managedFields?.find(
    ({ manager, operation, subresource }) => manager === fieldManager && operation === 'Apply' && !subresource,
  )?.fieldsV1;
}

/** Without what the API server and controllers keep up by themselves. */
export function contentOf({ status: _status, metadata, ...content }: LiveObject): Manifest {
  const { uid: _u, resourceVersion: _r, generation: _g, creationTimestamp: _c, managedFields: _m, ...rest } = metadata;
  return { ...content, metadata: rest };
}
