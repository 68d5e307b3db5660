// An object's health, as far as its own status tells.
import { z } from 'zod';
import { CRD } from '../../../lib/addons/kinds.ts';
import { valueAt } from '../../../lib/protocol/releases/json.ts';
import { groupKindOf } from '../../../lib/protocol/releases/manifest.ts';
import { UPGRADE_ANNOTATION } from '../../../lib/protocol/workloads/offers.ts';
import { lookUp } from '../../../lib/runtime/records.ts';
import type { LiveObject } from '../../kube/objects.ts';
import type { State } from '../../state/status.ts';
import { JOB } from '../objects/policy.ts';

export interface Health {
  readonly state: Exclude<State, 'disabled'>;
  readonly message?: string;
}

export const HEALTHY: Health = { state: 'healthy' };
export const progressing = (message: string): Health => ({ state: 'progressing', message });

const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  observedGeneration: z.number().optional(),
});
type Condition = z.infer<typeof conditionSchema>;

function conditionOf(live: LiveObject, wanted: string): Condition | undefined {
  const conditions = z.array(conditionSchema).safeParse(valueAt(live, ['status', 'conditions'])).data;
  return conditions?.find(({ type }) => type === wanted);
}

function explain({ type, status, reason, message }: Condition): string {
  return message || reason || `${type} is ${status}`;
}

function numberAt(live: LiveObject, ...path: readonly string[]): number | undefined {
  const value = valueAt(live, path);
  return typeof value === 'number' ? value : undefined;
}

export function isObserved(live: LiveObject): boolean {
  return (numberAt(live, 'status', 'observedGeneration') ?? 0) >= (live.metadata.generation ?? 0);
}

export function jobEnding(job: LiveObject): 'complete' | 'failed' | undefined {
  if (conditionOf(job, 'Complete')?.status === 'True') return 'complete';
  return conditionOf(job, 'Failed')?.status === 'True' ? 'failed' : undefined;
}

/** How many pods a Deployment, DaemonSet or StatefulSet should have. */
export function wantedPods(live: LiveObject): number {
  if (live.kind === 'DaemonSet') return numberAt(live, 'status', 'desiredNumberScheduled') ?? 0;
  return numberAt(live, 'spec', 'replicas') ?? 1;
}

function rollout(live: LiveObject, fields: Record<'updated' | 'available' | 'all', string>): Health {
  if (!isObserved(live)) return progressing('its controller has not seen it yet');
  const count = (field: string): number => numberAt(live, 'status', field) ?? 0;
  const wanted = wantedPods(live);
  // Some strategies leave old pods be, and then those are no fault.
  const isRockpools =
    live.kind === 'DaemonSet' && valueAt(live, ['metadata', 'annotations', UPGRADE_ANNOTATION]) === 'auto';
  const isManual = valueAt(live, ['spec', 'updateStrategy', 'type']) === 'OnDelete' && !isRockpools;
  const exempt = isManual ? wanted : (numberAt(live, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0);
  if (count(fields.updated) < wanted - exempt)
    return progressing(`${count(fields.updated)} of ${wanted} pods are updated`);
  if (exempt === 0 && count(fields.all) > count(fields.updated)) return progressing('old pods are still running');
  const available = count(fields.available);
  return available < wanted ? progressing(`${available} of ${wanted} pods are available`) : HEALTHY;
}

const REPLICAS = { updated: 'updatedReplicas', available: 'availableReplicas', all: 'replicas' };
const DAEMONS = { updated: 'updatedNumberScheduled', available: 'numberAvailable', all: 'currentNumberScheduled' };

function deployment(live: LiveObject): Health {
  const health = rollout(live, REPLICAS);
  if (health.state === 'healthy' || !isObserved(live)) return health;
  const [progress, refusal] = [conditionOf(live, 'Progressing'), conditionOf(live, 'ReplicaFailure')];
  const message = refusal?.status === 'True' ? explain(refusal) : health.message;
  if (progress?.reason !== 'ProgressDeadlineExceeded') return { ...health, message };
  return { state: 'failed', message: `it is past its progress deadline: ${message}` };
}

function job(live: LiveObject): Health {
  const failure = conditionOf(live, 'Failed');
  if (failure?.status === 'True') return { state: 'failed', message: explain(failure) };
  const isDone = jobEnding(live) === 'complete' || valueAt(live, ['spec', 'suspend']) === true;
  return isDone ? HEALTHY : progressing('it has not finished');
}

function requiring(live: LiveObject, type: string): Health {
  const condition = conditionOf(live, type);
  if (condition?.status === 'True') return HEALTHY;
  return progressing(condition ? explain(condition) : `it is not ${type} yet`);
}

function definition(live: LiveObject): Health {
  const names = conditionOf(live, 'NamesAccepted');
  return names?.status === 'False' ? { state: 'failed', message: explain(names) } : requiring(live, 'Established');
}

function pod(live: LiveObject): Health {
  const phase = valueAt(live, ['status', 'phase']);
  if (phase === 'Failed') return { state: 'failed', message: 'it has failed' };
  return phase === 'Succeeded' ? HEALTHY : requiring(live, 'Ready');
}

/** The conventions that most controllers follow. An object that says nothing is healthy. */
function byConvention(live: LiveObject): Health {
  const ready = conditionOf(live, 'Ready') ?? conditionOf(live, 'Available');
  const observed = numberAt(live, 'status', 'observedGeneration') ?? ready?.observedGeneration;
  if (observed && observed < (live.metadata.generation ?? 0)) return progressing('its controller has not seen it yet');
  const [stalled, reconciling] = [conditionOf(live, 'Stalled'), conditionOf(live, 'Reconciling')];
  if (stalled?.status === 'True') return { state: 'failed', message: explain(stalled) };
  if (reconciling?.status === 'True') return progressing(explain(reconciling));
  return ready && ready.status !== 'True' ? progressing(explain(ready)) : HEALTHY;
}

function staticPodSet(live: LiveObject): Health {
  const ready = conditionOf(live, 'Ready');
  if (!ready || !isObserved(live)) return progressing('its controller has not seen it yet');
  const isUnproven = ready.status !== 'True' && ready.reason === 'NodesAway';
  return isUnproven ? { state: 'offline', message: explain(ready) } : byConvention(live);
}

const BY_KIND: Readonly<Record<string, (live: LiveObject) => Health>> = {
  'Deployment.apps': deployment,
  'StatefulSet.apps': (live) => rollout(live, REPLICAS),
  'DaemonSet.apps': (live) => rollout(live, DAEMONS),
  'APIService.apiregistration.k8s.io': (live) => requiring(live, 'Available'),
  'StaticPodSet.rockpool.dev': staticPodSet,
  [JOB]: job,
  [CRD]: definition,
  Pod: pod,
};

export function healthByStatus(live: LiveObject): Health {
  return (lookUp(BY_KIND, groupKindOf(live)) ?? byConvention)(live);
}

const WORST_FIRST = ['failed', 'progressing', 'offline', 'healthy'] as const;

/** The first of those in the worst state. */
export function worstOf(healths: readonly Health[]): Health {
  return WORST_FIRST.flatMap((wanted) => healths.find(({ state }) => state === wanted) ?? [])[0] ?? HEALTHY;
}
