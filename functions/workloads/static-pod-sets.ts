// One pass over one StaticPodSet: its status first, and then the offers on its nodes.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { hasStatus } from '../../lib/kube/status.ts';
import { offerKey } from '../../lib/protocol/workloads/offers.ts';
import { STATIC_POD_SETS_PATH, staticPodSetSchema } from '../../lib/protocol/workloads/static-pod-set.ts';
import { announce, isMoving, type Pass, phaseSchema } from './progress.ts';
import { planStaticPodSet, type StaticPlan } from './static-plan.ts';

const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string().optional(),
});

export const storedSetSchema = staticPodSetSchema.extend({
  status: z
    .looseObject({
      changing: z.array(z.string()).default([]),
      changedAt: z.string().optional(),
      conditions: z.array(conditionSchema).default([]),
    })
    .prefault({}),
});
type StoredSet = z.infer<typeof storedSetSchema>;

export function staticWorkload({ metadata: { name } }: StoredSet) {
  return { kind: 'StaticPodSet', name } as const;
}

/** `Ready` and `Stalled` are what `kubectl wait`, the add-on manager and most other tools judge a resource by. */
function statusFor({ metadata, status }: StoredSet, plan: StaticPlan, now: number) {
  const { phase: reason, message, revision, nodes, updated, changing } = plan;
  const isProvenAndResting = updated > 0 && (reason === 'NodesAway' || reason === 'Blocked');
  const truths = {
    Ready: reason === 'Complete' || reason === 'AwaitingApproval' || isProvenAndResting,
    Stalled: reason === 'Halted' || reason === 'Invalid',
  };
  const conditions = Object.entries(truths).map(([type, holds]) => {
    const word = holds ? 'True' : 'False';
    const same = status.conditions.find((held) => held.type === type && held.status === word);
    return {
      type,
      status: word,
      reason,
      message,
      lastTransitionTime: same?.lastTransitionTime ?? new Date(now).toISOString(),
    };
  });
  const isAsItWas = status.observedGeneration === metadata.generation && status.conditions[0]?.message === message;
  const changedAt = (isAsItWas && status.changedAt) || new Date(now).toISOString();
  return { observedGeneration: metadata.generation, revision, nodes, updated, changing, changedAt, conditions };
}

/** While there is more to do soon, gives the nodes to look at again first. */
export async function reconcileStaticPodSet(pass: Pass, set: StoredSet): Promise<readonly string[] | undefined> {
  const { client, nodes, platform, signal } = pass;
  const { name, uid, resourceVersion } = set.metadata;
  await nodes.lookAgain(set.status.changing, signal);
  const plan = planStaticPodSet(set, nodes.all, set.status.changing);
  const status = statusFor(set, plan, platform.now());
  if (!isDeepStrictEqual(status, set.status)) {
    // Turns are written here first, over the version that was read, so two runs at once cannot both give them out.
    const patch = { metadata: { resourceVersion }, status };
    try {
      await client.patch(`${STATIC_POD_SETS_PATH}/${name}/status`, 'merge', patch, { signal });
    } catch (error) {
      if (hasStatus(error, 404, 409)) return [];
      throw error;
    }
  }
  const before = phaseSchema.parse(set.status.conditions[0]?.reason);
  await Promise.all([
    nodes.offer(offerKey(staticWorkload(set)), plan.offers, signal),
    announce(pass, staticWorkload(set), uid, before, plan),
  ]);
  return isMoving(plan, status.changedAt, platform.now()) ? plan.watch : undefined;
}
