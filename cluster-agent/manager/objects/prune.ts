// Removes objects that are no longer wanted. An entry leaves the inventory only once its object is gone or spared.

import { CRD } from '../../../lib/addons/kinds.ts';
import { SYSTEM_NAMESPACE } from '../../../lib/addons/updater-objects.ts';
import { apiVersionOf } from '../../../lib/kube/resources.ts';
import { valueAt } from '../../../lib/protocol/releases/json.ts';
import { groupKindOf } from '../../../lib/protocol/releases/manifest.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { forEachLimited } from '../../../lib/runtime/tasks.ts';
import { appliedFields, describeRef, type LiveObject, type ObjectRef } from '../../kube/objects.ts';
import type { Change, Context } from './context.ts';
import type { Entry } from './inventory.ts';
import { reasonToKeep, STAGES, stageOf } from './policy.ts';

export interface Removal extends Change {
  readonly ref: Entry;
}

/** A webhook's backend must outlast its registration, and a controller the objects that it has to finalize. */
function needsBackend(entry: Entry): boolean {
  return stageOf(entry) === 'registrations' || stageOf(entry) === 'custom';
}

function mustOutlast(entry: Entry, other: Entry): boolean {
  const isRelated = entry.addon === other.addon || other.needs.includes(entry.addon);
  const isEarlier = STAGES.indexOf(stageOf(entry)) < STAGES.indexOf(stageOf(other));
  return isRelated && isEarlier && (!entry.pool || !other.pool || entry.pool === other.pool);
}

/** `held` are unwanted too, but may not go yet. `remaining` is everything that stays, those included. */
export async function prune(
  context: Context,
  { stale, held, remaining }: Record<'stale' | 'held', readonly Entry[]> & { remaining: readonly ObjectRef[] },
): Promise<Removal[]> {
  const removals: Removal[] = [];
  const [lingering, staying] = [held.filter(needsBackend), [...remaining]];
  for (const stage of STAGES.toReversed()) {
    const entries = stale.filter((entry) => stageOf(entry) === stage);
    await forEachLimited(entries, 8, async (ref) => {
      const first = lingering.find((other) => mustOutlast(ref, other));
      const removal: Removal | undefined = first
        ? { ref, outcome: 'waiting', message: `${describeRef(first)} must go first` }
        : await remove(context, ref, staying).catch((error: unknown) => {
            context.signal.throwIfAborted();
            return { ref, outcome: 'failed', message: `cannot be deleted: ${messageOf(error)}` };
          });
      if (removal) removals.push(removal);
      if (removal?.outcome === 'kept') staying.push(ref);
      if (removal?.outcome !== 'waiting' && removal?.outcome !== 'failed') context.inventory.delete(ref);
      else if (needsBackend(ref)) lingering.push(ref);
    });
  }
  return removals;
}

function reasonInUse(live: LiveObject, remaining: readonly ObjectRef[]): string | undefined {
  const [kind, { name }] = [groupKindOf(live), live.metadata];
  if (kind === 'Namespace' && name === SYSTEM_NAMESPACE) return 'Rockpool itself lives there';
  const defined = `${valueAt(live, ['spec', 'names', 'kind'])}.${valueAt(live, ['spec', 'group'])}`;
  const user =
    (kind === 'Namespace' && remaining.find(({ namespace }) => namespace === name)) ||
    (kind === CRD && remaining.find((ref) => groupKindOf(ref) === defined));
  return user ? `${describeRef(user)} still needs it` : undefined;
}

/** Gives undefined if there is nothing of ours to remove. */
async function remove(context: Context, ref: Entry, remaining: readonly ObjectRef[]): Promise<Removal | undefined> {
  const { cluster, dryRun, signal } = context;
  const resource = await cluster.discovery.findInAnyVersion(ref, signal);
  if (!resource) return undefined;
  // A kind that turns out to have no namespace can be listed under two.
  const isListedAgain = (other: ObjectRef): boolean =>
    other.name === ref.name && groupKindOf(other) === groupKindOf(ref);
  if (!resource.namespaced && remaining.some(isListedAgain)) return undefined;

  const served = { ...ref, apiVersion: apiVersionOf(resource) };
  const before = await cluster.read(served, signal);
  if (!before) return undefined;
  if (before.metadata.uid !== ref.uid && !appliedFields(before, cluster.fieldManager)) {
    return { ref, outcome: 'kept', message: 'someone else made it' };
  }
  const reason = reasonToKeep(before) ?? reasonInUse(before, remaining);
  if (reason) return { ref, outcome: 'kept', message: reason };
  if (dryRun) return { ref, outcome: 'deleted', before };

  if (!before.metadata.deletionTimestamp) await cluster.delete(before, signal);
  const left = await cluster.read(served, signal);
  // Kubernetes finishes with the other kinds by itself, and nothing has to wait for that.
  if (!left || left.metadata.uid !== before.metadata.uid || stageOf(ref) !== 'custom')
    return { ref, outcome: 'deleted' };
  return {
    ref,
    outcome: 'waiting',
    message: `its deletion waits for ${left.metadata.finalizers?.join(', ')}`,
    isUnderWay: true,
  };
}
