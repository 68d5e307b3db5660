// The few ways in which what is sent differs from the manifest.
import { z } from 'zod';
import { isJsonObject, type Json, valueAt } from '../../../lib/protocol/releases/json.ts';
import { groupKindOf, type Manifest, withField } from '../../../lib/protocol/releases/manifest.ts';
import { groupOf, type LiveObject } from '../../kube/objects.ts';
import type { Context } from './context.ts';
import { ADOPTED_ANNOTATION } from './policy.ts';

const autoscalerSchema = z.object({
  spec: z.object({
    scaleTargetRef: z.object({ apiVersion: z.string().default(''), kind: z.string(), name: z.string() }),
  }),
});

/** The API server would do this too, but then nobody would own the keys, and no change to them would show. */
function withoutStringData(secret: Manifest): Manifest {
  const { stringData, data, ...rest } = secret;
  if (!isJsonObject(stringData) || Object.values(stringData).some((value) => typeof value !== 'string')) return secret;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString('base64')]);
  return { ...rest, data: { ...(isJsonObject(data) && data), ...Object.fromEntries(encoded) } };
}

/** Adds the owner's label, and leaves out what a controller is bound to overwrite. */
export function prepare(manifest: Manifest, label: string, adopted: boolean): Manifest {
  const kind = groupKindOf(manifest);
  let sent = withField(manifest, ['metadata', 'labels', label], 'managed');
  if (adopted) sent = withField(sent, ['metadata', 'annotations', ADOPTED_ANNOTATION], 'true');
  if (kind === 'ClusterRole.rbac.authorization.k8s.io' && sent.aggregationRule) return { ...sent, rules: undefined };
  return kind === 'Secret' ? withoutStringData(sent) : sent;
}

/** Whether the replicas are an autoscaler's now. A person's `kubectl scale` is drift, like any other edit. */
export async function isAutoscaled(context: Context, manifest: Manifest, live: LiveObject): Promise<boolean> {
  const [written, actual] = [manifest, live].map((object): Json | undefined => valueAt(object, ['spec', 'replicas']));
  if (written === undefined || actual === undefined) return false;
  const others = (live.metadata.managedFields ?? []).filter(
    ({ manager, fieldsV1 }) => manager !== context.cluster.fieldManager && valueAt(fieldsV1, ['f:spec', 'f:replicas']),
  );
  // With no other owner, leaving the field out would reset it to 1.
  if (others.length === 0) return false;
  if (others.some(({ manager = '', subresource }) => subresource === 'scale' && !manager.startsWith('kubectl')))
    return true;
  if (!live.metadata.namespace) return false;

  const path = `/apis/autoscaling/v2/namespaces/${live.metadata.namespace}/horizontalpodautoscalers`;
  const autoscalers = await context.cluster.client.list(path, autoscalerSchema, { signal: context.signal });
  return autoscalers.some(
    ({ spec: { scaleTargetRef: target } }) =>
      target.kind === live.kind &&
      target.name === live.metadata.name &&
      groupOf(target.apiVersion) === groupOf(live.apiVersion),
  );
}

export function withoutReplicas(manifest: Manifest): Manifest {
  return isJsonObject(manifest.spec) ? { ...manifest, spec: { ...manifest.spec, replicas: undefined } } : manifest;
}

/** An error about a Secret may quote its values. */
export function withoutSecrets(message: string, manifest: Manifest): string {
  if (groupKindOf(manifest) !== 'Secret') return message;
  return [manifest.data, manifest.stringData]
    .flatMap((values) => (isJsonObject(values) ? Object.values(values).map(String) : []))
    .filter((value) => value.length > 3)
    .reduce((text, value) => text.replaceAll(value, '***'), message);
}
