// Health where nodes come and go. Pods on nodes that are away count neither for a release nor against it.
import { z } from 'zod';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { valueAt } from '../../../lib/protocol/releases/json.ts';
import { groupKindOf } from '../../../lib/protocol/releases/manifest.ts';
import type { LiveObject } from '../../kube/objects.ts';
import type { NodeFacts } from '../facts.ts';
import { HEALTHY, type Health, healthByStatus, isObserved, progressing, wantedPods } from './conditions.ts';

export interface PodFacts {
  /** Absent while it is not scheduled. */
  readonly node?: string;
  readonly updated: boolean;
  readonly ready: boolean;
}

const ROLLED_OUT = new Set(['Deployment.apps', 'DaemonSet.apps', 'StatefulSet.apps']);
const REVISION = 'deployment.kubernetes.io/revision';

const textMapSchema = z.record(z.string(), z.string()).default({});
const metadataSchema = z.object({
  labels: textMapSchema,
  annotations: textMapSchema,
  deletionTimestamp: z.string().optional(),
  ownerReferences: z.array(z.object({ uid: z.string() })).default([]),
});
const revisionSchema = z.object({ metadata: metadataSchema, revision: z.number().default(0) });
const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: z.string().optional() }),
  status: z.object({
    phase: z.string().optional(),
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
  }),
});

/** For a workload whose own status is short of healthy, while some of its nodes are `away`. */
export function healthByPods(pods: readonly PodFacts[], wanted: number, away: ReadonlySet<string>): Health {
  const stranded = pods.filter(({ node }) => node && away.has(node));
  const here = pods.filter(({ node }) => node && !away.has(node));
  const unscheduled = pods.filter(({ node }) => !node).length;
  const proven = here.filter(({ updated, ready }) => updated && ready).length;
  const unready = here.filter(({ updated, ready }) => updated && !ready).length;
  if (unready > 0) return progressing(`${unready} of its pods on reachable nodes are not ready`);
  if (pods.length < wanted) return progressing(`${pods.length} of ${wanted} pods exist`);
  // Each node that is away can explain one pod that finds no room, if another pod shows that it could run.
  if (unscheduled > (proven > 0 ? away.size : 0)) return progressing(`${unscheduled} of its pods are not scheduled`);
  if (stranded.length + unscheduled === 0) return progressing('its pods are being replaced');
  return proven > 0 ? HEALTHY : { state: 'offline', message: 'its update waits for nodes that are away' };
}

/** The label and value that mark a pod of the current template. */
async function currentRevision(
  client: KubeClient,
  live: LiveObject,
  options: { query: { labelSelector: string }; signal: AbortSignal },
): Promise<[label: string, value: unknown]> {
  const label = live.kind === 'Deployment' ? 'pod-template-hash' : 'controller-revision-hash';
  if (live.kind === 'StatefulSet') return [label, valueAt(live, ['status', 'updateRevision'])];
  const plural = live.kind === 'Deployment' ? 'replicasets' : 'controllerrevisions';
  const all = await client.list(
    `/apis/apps/v1/namespaces/${live.metadata.namespace}/${plural}`,
    revisionSchema,
    options,
  );
  const rank = ({ metadata, revision }: z.infer<typeof revisionSchema>): number =>
    Number(metadata.annotations[REVISION] ?? revision);
  const [newest] = all
    .filter(({ metadata }) => metadata.ownerReferences.some(({ uid }) => uid === live.metadata.uid))
    .sort((a, b) => rank(b) - rank(a));
  return [label, newest?.metadata.labels[label]];
}

async function podsOf(client: KubeClient, live: LiveObject, signal: AbortSignal): Promise<PodFacts[]> {
  const selector = z
    .object({
      matchLabels: textMapSchema,
      matchExpressions: z
        .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
        .default([]),
    })
    .parse(valueAt(live, ['spec', 'selector']));
  const terms = [
    ...Object.entries(selector.matchLabels).map(([key, value]) => `${key}=${value}`),
    ...selector.matchExpressions.map(({ key, operator, values }) =>
      values?.length ? `${key} ${operator.toLowerCase()} (${values})` : `${operator === 'Exists' ? '' : '!'}${key}`,
    ),
  ];
  const options = { query: { labelSelector: terms.join(',') }, signal };
  const [label, revision] = await currentRevision(client, live, options);
  const pods = await client.list(`/api/v1/namespaces/${live.metadata.namespace}/pods`, podSchema, options);
  return pods
    .filter(({ status }) => status.phase !== 'Failed' && status.phase !== 'Succeeded')
    .map(({ metadata, spec, status }) => ({
      node: spec.nodeName,
      updated: !metadata.deletionTimestamp && metadata.labels[label] === revision,
      ready: status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True'),
    }));
}

export async function healthOf(
  client: KubeClient,
  live: LiveObject,
  nodes: readonly NodeFacts[],
  signal: AbortSignal,
): Promise<Health> {
  const own = healthByStatus(live);
  const isRolledOut = ROLLED_OUT.has(groupKindOf(live));
  if (!isRolledOut && !(live.kind === 'Job' && own.state === 'progressing')) return own;

  const selector = Object.entries(textMapSchema.parse(valueAt(live, ['spec', 'template', 'spec', 'nodeSelector'])));
  const eligible = nodes.filter(({ labels }) => selector.every(([key, value]) => labels[key] === value));
  const away = new Set(eligible.filter(({ reachable }) => !reachable).map(({ name }) => name));
  if (away.size === 0) return own;
  // Its status proves nothing then: a DaemonSet wants no pod on a tainted node, and so has all that it wants.
  if (away.size === eligible.length) return { state: 'offline', message: 'none of its nodes is reachable' };
  if (own.state === 'healthy' || !isRolledOut || !isObserved(live)) return own;
  const byPods = healthByPods(await podsOf(client, live, signal), wantedPods(live), away);
  return byPods.state === 'progressing' && own.state === 'failed' ? own : byPods;
}
