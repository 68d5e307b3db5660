// Brings one object to its manifest, and records that in the inventory.
import { hasStatus } from '../../../lib/kube/status.ts';
import { valueAt } from '../../../lib/protocol/releases/json.ts';
import { annotationOf, groupKindOf, type Manifest, withField } from '../../../lib/protocol/releases/manifest.ts';
import { Backoff } from '../../../lib/runtime/tasks.ts';
import { appliedFields, type LiveObject, refOf } from '../../kube/objects.ts';
import { jobEnding } from '../health/conditions.ts';
import { type Change, type Context, fingerprint } from './context.ts';
import type { Entry } from './inventory.ts';
import { ADOPTED_ANNOTATION, isCreateOnly, JOB, mayRecreate, reasonToKeep } from './policy.ts';
import { isAutoscaled, prepare, withoutReplicas } from './prepare.ts';

export interface Applied extends Change {
  /** Absent when there is nothing whose health could be judged. */
  readonly live?: LiveObject;
}

const ATTEMPTS = 4;

/** The entry must be in the inventory already. Failures are thrown. */
export async function applyObject(context: Context, manifest: Manifest, entry: Entry): Promise<Applied> {
  const backoff = new Backoff(50, 1000);
  for (let attempt = 1; ; attempt++) {
    try {
      return await applyOnce(context, manifest, entry);
    } catch (error) {
      await context.objects.forget(entry, context.signal);
      if (!hasStatus(error, 409, 429) || attempt === ATTEMPTS) throw error;
      await backoff.wait(context.signal);
    }
  }
}

async function applyOnce(context: Context, manifest: Manifest, entry: Entry): Promise<Applied> {
  const { cluster, objects, signal } = context;
  const ref = refOf(manifest);
  const live = await objects.read(ref, signal);
  const isAsBefore = entry.manifest === fingerprint(manifest);
  if (!live) {
    const finished = isAsBefore ? finishedJob(context, manifest, entry) : undefined;
    return finished ?? create(context, manifest, entry, isAsBefore ? 'repaired' : 'created');
  }
  if (live.metadata.deletionTimestamp)
    return { ref, outcome: 'waiting', message: 'it is being deleted', isUnderWay: true };

  const fields = appliedFields(live, cluster.fieldManager);
  if (isCreateOnly(manifest) && !fields && live.metadata.uid !== entry.uid) {
    // It is someone else's, so it is recorded with no uid, and will never be pruned.
    context.inventory.set({ ...entry, uid: undefined, manifest: fingerprint(manifest) });
    return { ref, outcome: 'unchanged', live };
  }
  if (isCreateOnly(manifest) || (isAsBefore && fields && fingerprint(fields) === entry.fields)) {
    record(context, manifest, entry, live, true);
    return { ref, outcome: 'unchanged', live };
  }
  return update(context, manifest, entry, live);
}

/** A Job that has run and gone is not run again. */
function finishedJob({ objects, inventory }: Context, manifest: Manifest, entry: Entry): Applied | undefined {
  if (groupKindOf(manifest) !== JOB || !entry.uid) return undefined;
  const last = objects.lastSeenJob(entry.uid);
  const expires = valueAt(manifest, ['spec', 'ttlSecondsAfterFinished']) !== undefined;
  // If nobody saw it end, its time to live is the likely cause. A late event can still correct that.
  const ended = (last && jobEnding(last)) ?? entry.ended ?? (expires ? 'complete' : undefined);
  // Deleting a failed Job by hand is how one asks for another try.
  if (!ended || (ended === 'failed' && !expires)) return undefined;
  inventory.set({ ...entry, ended });
  const ref = refOf(manifest);
  return ended === 'complete'
    ? { ref, outcome: 'unchanged' }
    : { ref, outcome: 'failed', message: 'it failed, and is gone' };
}

async function create(
  context: Context,
  manifest: Manifest,
  entry: Entry,
  outcome: Change['outcome'],
): Promise<Applied> {
  const { cluster, label, dryRun, signal } = context;
  const [ref, sent] = [refOf(manifest), prepare(manifest, label, false)];
  if (dryRun) {
    await cluster.preview(sent, signal);
    return { ref, outcome, after: manifest };
  }
  const live = await cluster.apply(sent, signal);
  record(context, manifest, entry, live, true);
  return { ref, outcome, live };
}

async function update(context: Context, manifest: Manifest, entry: Entry, before: LiveObject): Promise<Applied> {
  const { cluster, label, objects, dryRun, signal } = context;
  const ref = refOf(manifest);
  const isNewToUs = !entry.uid && !appliedFields(before, cluster.fieldManager);
  const prepared = prepare(manifest, label, isNewToUs || annotationOf(before, ADOPTED_ANNOTATION) === 'true');
  const autoscaled = await isAutoscaled(context, manifest, before);
  const yielded = autoscaled ? withoutReplicas(prepared) : prepared;
  // An autoscaler may act between our read and our write.
  const { resourceVersion = '' } = before.metadata;
  const isScalable = valueAt(manifest, ['spec', 'replicas']) !== undefined;
  const sent = isScalable ? withField(yielded, ['metadata', 'resourceVersion'], resourceVersion) : yielded;

  let after: LiveObject;
  try {
    after = await cluster.preview(sent, signal);
  } catch (error) {
    if (!hasStatus(error, 422) || !mayRecreate(manifest)) throw error;
    // Valid as a new object and not as an update: only then is an immutable field the cause.
    await cluster.checkAsNew(prepared, signal);
    const reason = reasonToKeep(prepared);
    if (reason) throw new Error(`it can only change by being deleted, but ${reason}`);
    return recreate(context, manifest, entry, before);
  }
  if (cluster.isSame(before, after)) {
    record(context, manifest, entry, before, !autoscaled);
    return { ref, outcome: 'unchanged', live: before };
  }
  const outcome = entry.manifest === fingerprint(manifest) ? 'repaired' : 'configured';
  if (dryRun) return { ref, outcome, before, after };
  const live = await cluster.apply(sent, signal);
  await objects.forget(ref, signal);
  record(context, manifest, entry, live, !autoscaled);
  return { ref, outcome, live };
}

async function recreate(context: Context, manifest: Manifest, entry: Entry, before: LiveObject): Promise<Applied> {
  const { cluster, objects, inventory, dryRun, signal } = context;
  const ref = refOf(manifest);
  if (dryRun) return { ref, outcome: 'recreated', before, after: manifest };
  await cluster.delete(before, signal);
  await objects.forget(ref, signal);
  inventory.set({ ...entry, manifest: undefined, ended: undefined });
  if (await cluster.read(ref, signal))
    return { ref, outcome: 'waiting', message: 'it is being deleted, to be made anew', isUnderWay: true };
  return create(context, manifest, entry, 'recreated');
}

/** `isWhole` says that the manager holds every field of the manifest, so that losing none proves there is no drift. */
function record(context: Context, manifest: Manifest, entry: Entry, live: LiveObject, isWhole: boolean): void {
  const fields = isWhole && !isCreateOnly(manifest) && appliedFields(live, context.cluster.fieldManager);
  context.inventory.set({
    ...entry,
    uid: live.metadata.uid,
    manifest: fingerprint(manifest),
    fields: fields ? fingerprint(fields) : undefined,
    ended: groupKindOf(live) === JOB ? jobEnding(live) : undefined,
  });
}
