// One pass over one DaemonSet: reads no more than it must, takes the pods whose turn it is, and says where it stands.
import { deleteByUid } from '../../lib/kube/delete.ts';
import { describeChanges } from '../../lib/protocol/workloads/changes.ts';
import {
  type DaemonOffer,
  offerKey,
  UPGRADED_CONDITION,
  type UpgradeMode,
} from '../../lib/protocol/workloads/offers.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import {
  type DaemonPod,
  type DaemonSet,
  daemonPodSchema,
  daemonWorkload,
  HASH_LABEL,
  revisionSchema,
} from './daemon-objects.ts';
import { type DaemonPlan, planDaemonSet, setupOf } from './daemon-plan.ts';
import { announce, isMoving, type Pass, type Phase, type Progress, phaseSchema } from './progress.ts';
import { fitted } from './room.ts';

export const DAEMON_SETS_PATH = '/apis/apps/v1/daemonsets';

const COMPLETE: Progress = { phase: 'Complete', message: 'Every node has the current revision.' };

function conditionOf({ status }: DaemonSet): DaemonSet['status']['conditions'][number] | undefined {
  return status.conditions.find(({ type }) => type === UPGRADED_CONDITION);
}

/** Undefined takes the condition away. Gives the time of its last change, which is all the time that it has. */
async function record(pass: Pass, set: DaemonSet, progress: Progress | undefined): Promise<string> {
  const held = conditionOf(set);
  if (held?.reason === progress?.phase && held?.message === progress?.message) return held?.lastTransitionTime ?? '';
  const status = progress?.phase === 'Complete' ? 'True' : 'False';
  const lastTransitionTime = new Date(pass.platform.now()).toISOString();
  const change = progress
    ? { status, reason: progress.phase, message: progress.message, lastTransitionTime }
    : { $patch: 'delete' };
  const { namespace, name, uid } = set.metadata;
  const path = `/apis/apps/v1/namespaces/${namespace}/daemonsets/${name}/status`;
  const patch = { status: { conditions: [{ type: UPGRADED_CONDITION, ...change }] } };
  await pass.client.patch(path, 'strategic', patch, { signal: pass.signal });
  if (progress) await announce(pass, daemonWorkload(set), uid, phaseSchema.parse(held?.reason), progress);
  return lastTransitionTime;
}

/** The pod templates by hash, newest first. */
async function readTemplates(
  { client, signal }: Pass,
  set: DaemonSet,
  labelSelector: string,
): Promise<Map<string, unknown>> {
  const path = `/apis/apps/v1/namespaces/${set.metadata.namespace}/controllerrevisions`;
  const all = await client.list(path, revisionSchema, { query: { labelSelector }, signal });
  const own = all.filter(({ metadata }) => metadata.ownerReferences.some(({ uid }) => uid === set.metadata.uid));
  own.sort((a, b) => b.revision - a.revision);
  return new Map(own.map(({ metadata, data }) => [metadata.labels[HASH_LABEL] ?? '', data?.spec.template]));
}

async function takePods({ client, nodes, signal }: Pass, set: DaemonSet, take: DaemonPlan['take']): Promise<void> {
  // The sweep's look at the nodes may be most of a minute old.
  await nodes.lookAgain(
    take.map(({ node }) => node),
    signal,
  );
  const pathOf = ({ name }: DaemonPod): string => `/api/v1/namespaces/${set.metadata.namespace}/pods/${name}`;
  const safe = take.filter(({ node }) => nodes.isReachable(node));
  await forEachLimited(safe, 8, ({ pod }) => deleteByUid(client, pathOf(pod), pod.uid, signal));
}

interface Outcome extends Progress {
  readonly offers?: ReadonlyMap<string, DaemonOffer>;
  readonly watch?: readonly string[];
}

async function advance(
  pass: Pass,
  set: DaemonSet,
  mode: UpgradeMode,
  before: Phase | undefined,
): Promise<Outcome | undefined> {
  const { client, signal } = pass;
  const { metadata, spec, status } = set;
  const wasComplete = before === undefined || before === 'Complete' || before === 'Invalid';
  // A pod on a node that has since been tainted, as one that is away is, counts as misscheduled and as nothing else.
  const isUniform = status.updatedNumberScheduled === status.currentNumberScheduled && status.numberMisscheduled === 0;
  if (wasComplete && isUniform) return COMPLETE;

  const terms = Object.entries(spec.selector.matchLabels).map(([key, value]) => `${key}=${value}`);
  const templates = await readTemplates(pass, set, [...terms, HASH_LABEL].join());
  const [revision] = templates.keys();
  if (!revision) return undefined;
  const podsWith = async (term: string): Promise<DaemonPod[]> => {
    const query = { labelSelector: [...terms, term].join() };
    const pods = await client.list(`/api/v1/namespaces/${metadata.namespace}/pods`, daemonPodSchema, { query, signal });
    return pods.filter(({ owners }) => owners.includes(metadata.uid));
  };
  const outdated = await podsWith(`${HASH_LABEL}!=${revision}`);
  if (wasComplete && outdated.length === 0) return COMPLETE;
  const canTake = mode === 'auto' && outdated.some(({ node = '' }) => pass.nodes.isReachable(node));
  const isUnsettled = before === 'Progressing' || before === 'Halted' || status.numberUnavailable > 0;
  const updated = canTake || isUnsettled ? await podsWith(`${HASH_LABEL}=${revision}`) : undefined;

  const plan = planDaemonSet({ set, mode, nodes: pass.nodes.all, outdated, updated, now: pass.platform.now() });
  await takePods(pass, set, plan.take);
  const offers = plan.offer.map(({ node, pod, held }): [string, DaemonOffer] => {
    const old = templates.get(pod.hash ?? '');
    const changes = old ? describeChanges(old, templates.get(revision)) : [];
    return [node, fitted({ ...daemonWorkload(set), revision, pod: pod.uid, changes, ...(held && { held }) })];
  });
  return { ...plan, offers: new Map(offers) };
}

/** While there is more to do soon, gives the nodes to look at again first. */
export async function reconcileDaemonSet(pass: Pass, set: DaemonSet): Promise<readonly string[] | undefined> {
  const setup = setupOf(set);
  if (set.metadata.deletionTimestamp) return undefined;
  // Until its controller has seen it, the newest revision is not the one that is wanted.
  if (setup && 'mode' in setup && set.status.observedGeneration < set.metadata.generation) return [];
  let outcome: Outcome | undefined;
  if (setup && 'mistake' in setup) outcome = { phase: 'Invalid', message: setup.mistake };
  else if (setup) outcome = await advance(pass, set, setup.mode, phaseSchema.parse(conditionOf(set)?.reason));
  await pass.nodes.offer(offerKey(daemonWorkload(set)), outcome?.offers ?? new Map(), pass.signal);
  const changedAt = await record(pass, set, outcome);
  return outcome && isMoving(outcome, changedAt, pass.platform.now()) ? outcome.watch : undefined;
}
