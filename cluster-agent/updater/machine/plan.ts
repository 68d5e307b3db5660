// The manager and the target that the tracks call for, and which of the two changes first.
import type { Assignment } from '../../../lib/protocol/versions/assignment.ts';
import { type Target, targetId } from '../../state/target.ts';
import type { Tick } from '../pace.ts';
import type { Observation, Workload } from '../ports.ts';
import type { Memory, Tracks } from './memory.ts';
import { runningOn, type Stocked, type Track } from './track.ts';

export interface Plan {
  /** Its image. */
  readonly manager: string;
  readonly target: Target;
}

export function isRunning(workload: Workload | undefined, image: string): boolean {
  return workload?.image === image && workload.ready;
}

export function planOf({ cluster, pools }: Tracks, assignment: Assignment): Plan | undefined {
  const release = runningOn(cluster);
  if (!release) return undefined;
  const named = ({ version, digest }: Stocked): Target['release'] => ({ version, digest });
  const running = new Map(pools.map(({ name, track }) => [name, runningOn(track)]));
  const target: Target = {
    format: 1,
    release: named(release),
    cluster: { name: assignment.cluster, ingressDomain: assignment.ingressDomain },
    values: assignment.values,
    switches: assignment.addons,
    pools: assignment.pools.map(({ name, labels, values }) => {
      const own = running.get(name) ?? release;
      return { name, labels, values, release: own.digest === release.digest ? undefined : named(own) };
    }),
  };
  return { target, manager: release.managerImage };
}

/**
 * Gives the part of the plan that is due. Into a trial the manager goes first, so that a broken one touches no add-on.
 * Out of one the add-ons go first, because what they have broken may keep any new pod from starting. For the same
 * reason they go first in a return to the former release, whose manager has been proven here.
 */
export function sequence(
  before: Memory,
  cluster: Track,
  { manager, target }: Plan,
  seen: Observation,
  tick: Tick,
): Partial<Plan> & Pick<Memory, 'retreat'> {
  const id = targetId(target);
  const changed = seen.target && targetId(seen.target) === id ? undefined : target;
  const { trial, former } = cluster;
  if (trial && trial.release.digest !== former) {
    return { manager, target: isRunning(seen.manager, manager) ? changed : undefined };
  }

  const sinceTrial = before.cluster.trial ? 0 : before.retreat && before.retreat.spentMs + tick.elapsedMs;
  const spentMs = trial?.spentMs ?? sinceTrial;
  const isOtherAtWork = seen.manager?.ready && seen.manager.image !== manager;
  const isRestored = seen.status?.target === id && seen.status.state === 'healthy';
  const mayWait = spentMs !== undefined && spentMs < tick.retreatMs && isOtherAtWork && !isRestored;
  return mayWait ? { target: changed, retreat: { spentMs } } : { target: changed, manager };
}
