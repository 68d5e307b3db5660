// What kubelet must have at hand to start a pod: the objects, tokens and images that its spec names.
import { z } from 'zod';

const listOf = <T>(item: z.ZodType<T>) => z.array(item).default([]);
const named = z.object({ name: z.string().default('') });
const whole = named.extend({ optional: z.boolean().default(false), items: listOf(z.object({ key: z.string() })) });
const oneKey = whole.extend({ key: z.string() });

const containerSchema = z.object({
  name: z.string(),
  image: z.string().default(''),
  imagePullPolicy: z.string().optional(),
  env: listOf(
    z.object({
      value: z.string().optional(),
      valueFrom: z.object({ configMapKeyRef: oneKey, secretKeyRef: oneKey }).partial().optional(),
    }),
  ),
  envFrom: listOf(z.object({ configMapRef: whole, secretRef: whole }).partial()),
});

const tokenSchema = z.object({ audience: z.string().optional(), expirationSeconds: z.number().default(3600) });
const projectionSchema = z.looseObject({ configMap: whole, secret: whole, serviceAccountToken: tokenSchema }).partial();

const volumeSchema = z.looseObject({
  name: z.string(),
  configMap: whole.optional(),
  secret: whole.extend({ secretName: z.string().default('') }).optional(),
  projected: z.object({ sources: z.array(projectionSchema).nullish() }).optional(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  image: z.object({ reference: z.string().default(''), pullPolicy: z.string().optional() }).optional(),
});

export const podSchema = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
    labels: z.record(z.string(), z.string()).default({}),
    annotations: z.record(z.string(), z.string()).default({}),
    deletionTimestamp: z.string().optional(),
  }),
  spec: z.object({
    serviceAccountName: z.string().default('default'),
    restartPolicy: z.string().default('Always'),
    dnsPolicy: z.string().default('ClusterFirst'),
    hostNetwork: z.boolean().default(false),
    runtimeClassName: z.string().optional(),
    imagePullSecrets: listOf(named),
    initContainers: listOf(containerSchema),
    containers: z.array(containerSchema),
    volumes: listOf(volumeSchema),
    resourceClaims: listOf(named),
  }),
  status: z.object({ phase: z.string().optional() }).prefault({}),
});
export type Pod = z.infer<typeof podSchema>;

/** A ConfigMap or a Secret, in the pod's own namespace. */
export interface Reference {
  readonly plural: 'configmaps' | 'secrets';
  readonly name: string;
  readonly use: 'env' | 'volume' | 'pull';
  /** The pod starts if it does not exist. kubelet must still be told so. */
  readonly optional: boolean;
  readonly keys: readonly string[];
}

export interface Image {
  readonly name: string;
  readonly isAlwaysPulled: boolean;
}

export function containersOf({ spec }: Pod): Pod['spec']['containers'] {
  return [...spec.initContainers, ...spec.containers];
}

export function projectionsOf({ spec }: Pod): z.infer<typeof projectionSchema>[] {
  return spec.volumes.flatMap(({ projected }) => projected?.sources ?? []);
}

/** Whether kubelet would start it, if it found it stopped. */
export function isWanted({ metadata, status }: Pod): boolean {
  return !metadata.deletionTimestamp && status.phase !== 'Succeeded' && status.phase !== 'Failed';
}

type Source = z.infer<typeof whole> & { readonly key?: string };

function references(use: Reference['use'], configMap: Source | undefined, secret: Source | undefined): Reference[] {
  const of = (plural: Reference['plural'], source: Source | undefined): Reference[] => {
    if (!source?.name) return [];
    const keys = source.key === undefined ? source.items.map(({ key }) => key) : [source.key];
    return [{ plural, name: source.name, use, optional: source.optional, keys }];
  };
  return [...of('configmaps', configMap), ...of('secrets', secret)];
}

export function referencesOf(pod: Pod): Reference[] {
  return [
    ...containersOf(pod).flatMap(({ env, envFrom }) => [
      ...env.flatMap(({ valueFrom }) => references('env', valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
      ...envFrom.flatMap(({ configMapRef, secretRef }) => references('env', configMapRef, secretRef)),
    ]),
    ...pod.spec.volumes.flatMap(({ configMap, secret }) =>
      references('volume', configMap, secret && { ...secret, name: secret.secretName }),
    ),
    ...projectionsOf(pod).flatMap(({ configMap, secret }) => references('volume', configMap, secret)),
    ...pod.spec.imagePullSecrets.flatMap(({ name }) =>
      references('pull', undefined, { name, optional: true, items: [] }),
    ),
  ];
}

/** The names of its PersistentVolumeClaims, with those that Kubernetes made for its ephemeral volumes. */
export function claimsOf({ metadata, spec }: Pod): string[] {
  return spec.volumes.flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
}

export function imagesOf(pod: Pod): Image[] {
  return [
    ...containersOf(pod).map(({ image, imagePullPolicy }) => ({ name: image, policy: imagePullPolicy })),
    ...pod.spec.volumes.flatMap(({ image }) => (image ? { name: image.reference, policy: image.pullPolicy } : [])),
  ].map(({ name, policy }) => ({ name, isAlwaysPulled: policy === 'Always' }));
}
