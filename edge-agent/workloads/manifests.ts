// The text of a static pod's manifest, and of the pod that fetches its images.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { textMapSchema } from '../../lib/protocol/workloads/placement.ts';
import { revisionOf, type StaticPodSet, type Template } from '../../lib/protocol/workloads/static-pod-set.ts';

/** It makes a manifest ours, and kubelet copies it to the pod's sandbox, where the health check finds it. */
export const REVISION_ANNOTATION = 'rockpool.dev/revision';

export const ownFileOf = (name: string): string => `rockpool-${name}.yaml`;
/** No set's name has a dot in it. */
export const pullerFileOf = (name: string): string => `rockpool-${name}.pull.yaml`;
export const pullerNameOf = (name: string): string => `${name}-pull`;

const port = z.union([z.number(), z.string()]);
const probeSchema = z.object({
  exec: z.object({ command: z.array(z.string()) }).optional(),
  httpGet: z
    .object({
      port,
      host: z.string().optional(),
      path: z.string().default('/'),
      scheme: z.string().default('HTTP'),
      httpHeaders: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
    })
    .optional(),
  tcpSocket: z.object({ port, host: z.string().optional() }).optional(),
  grpc: z.object({ port }).optional(),
  timeoutSeconds: z.number().default(1),
});

const containerSchema = z.object({
  name: z.string(),
  image: z.string(),
  imagePullPolicy: z.string().optional(),
  restartPolicy: z.string().optional(),
  env: z.array(z.object({ name: z.string(), value: z.string().default('') })).default([]),
  ports: z.array(z.object({ name: z.string().optional(), containerPort: z.number() })).default([]),
  readinessProbe: probeSchema.optional(),
  livenessProbe: probeSchema.optional(),
  startupProbe: probeSchema.optional(),
});
export type Container = z.infer<typeof containerSchema>;

const manifestSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string(), annotations: textMapSchema }),
  spec: z.object({
    hostNetwork: z.boolean().optional(),
    containers: z.array(containerSchema),
    initContainers: z.array(containerSchema).default([]),
  }),
});
export type Manifest = z.infer<typeof manifestSchema>;

export function readManifest(text: string): Manifest {
  return manifestSchema.parse(JSON.parse(text));
}

/** Kubernetes would pull a `latest` image at every start, and so could not start it offline. */
function pulledOnce(containers: Template['spec']['containers']): object[] {
  return containers.map((container) => ({ imagePullPolicy: 'IfNotPresent', ...container }));
}

export function podOf({ metadata: { name }, spec: { template } }: StaticPodSet, node: string) {
  const { namespace, labels, annotations } = template.metadata;
  const { containers, initContainers } = template.spec;
  const revision = revisionOf(template);
  // Left to itself kubelet makes the uid from its own structs, so that a new kubelet restarts every static pod.
  const uid = createHash('sha256').update([node, name, revision].join()).digest('hex').slice(0, 32);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace, uid, labels, annotations: { ...annotations, [REVISION_ANNOTATION]: revision } },
    spec: {
      ...template.spec,
      containers: pulledOnce(containers),
      initContainers: initContainers && pulledOnce(initContainers),
    },
  };
}

export const textOf = (pod: object): string => `${JSON.stringify(pod, undefined, 2)}\n`;

export const containersIn = ({ spec }: Manifest): Container[] => [...spec.initContainers, ...spec.containers];

/**
 * Only kubelet has the credentials with which it will pull, such as a provider's for ECR. So it gets a pod of the same
 * images whose command does not exist: it pulls them, and nothing in them runs.
 */
export function pullerOf(manifest: Manifest): string {
  const { name, namespace } = manifest.metadata;
  const containers = containersIn(manifest).map(({ name, image, imagePullPolicy }) => ({
    ...{ name, image, command: ['/rockpool-only-pulls-this-image'] },
    imagePullPolicy: imagePullPolicy === 'Never' ? 'Never' : 'IfNotPresent',
  }));
  const spec = {
    restartPolicy: 'Never',
    hostNetwork: manifest.spec.hostNetwork,
    terminationGracePeriodSeconds: 1,
    containers,
  };
  // The annotation tells the doctor that these images are not needed offline.
  const metadata = { name: pullerNameOf(name), namespace, annotations: { 'rockpool.dev/needs-uplink': 'true' } };
  return textOf({ apiVersion: 'v1', kind: 'Pod', metadata, spec });
}
