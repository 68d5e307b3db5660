// What a cluster's last report says about one target of the rollout.
import type { Verdict } from '../../lib/operator/rollouts.ts';
import { offerFor } from '../../lib/protocol/releases/version-list.ts';
import type { RolloutPlan } from '../../lib/protocol/versions/plan.ts';
import { parseDuration } from '../../lib/runtime/duration.ts';
import type { PoolAgents } from './agent-verdict.ts';
import { splitGeneration } from './generation.ts';
import type { Publication } from './items.ts';
import { isSilent, progressKey, type Sighting } from './sighting.ts';
import { type Target, waveOf } from './waves.ts';

const DEFAULT_TIMEOUT = '15m';

export interface SeenTarget extends Target {
  readonly agents?: PoolAgents;
  /** The cluster's. Undefined if it has never reported. */
  readonly sighting?: Sighting;
  /** For a pool in which no pod can start: why. Its add-ons' health then means nothing. */
  readonly vacancy?: 'has no nodes' | 'is cut off from its cluster';
}

export interface Judged {
  readonly target: SeenTarget;
  /** The index of its wave, once that has opened. */
  readonly wave?: number;
  readonly verdict: Verdict;
  /** The release that the rollout brings it. */
  readonly release?: string;
  readonly message?: string;
  /** With `healthy`: when it last said so. */
  readonly heardAt?: number;
}

export const millisecondsOf = (duration: string | 0): number => (parseDuration(String(duration)) ?? 0) * 1000;
export const timeoutOf = (plan: RolloutPlan): number => millisecondsOf(plan.timeout ?? DEFAULT_TIMEOUT);

/** Undefined for a pool that has no part in the rollout: it runs no add-on of its own, and no wave of pools has it. */
export function judge({ channels, rollout }: Publication, target: SeenTarget, now: number): Judged | undefined {
  const { pool, sighting, vacancy } = target;
  const wave = waveOf(rollout, target);
  const outcome = pool ? sighting?.report.pools.find(({ name }) => name === pool.name) : sighting?.report.outcome;
  if (pool && !outcome && wave === waveOf(rollout, { cluster: target.cluster })) return undefined;
  if (!sighting) return { target, wave, verdict: 'absent', message: 'has never reported' };

  const { report } = sighting;
  const offer = offerFor({ channels }, report.channel, report.kubernetes);
  if (!offer || offer.current.digest === offer.previous?.digest) return { target, wave, verdict: 'unaffected' };
  const release = offer.current.version;
  const is = (verdict: Verdict, message?: string): Judged => ({ target, wave, release, verdict, message });
  if (report.paused || report.pinned) return is('held', report.paused ? 'is paused' : `is pinned to ${report.pinned}`);
  if (vacancy) return is('absent', vacancy);

  const timeout = timeoutOf(rollout.plan);
  const held = splitGeneration(report.generation);
  const isAboutThis = wave !== undefined && held.epoch >= rollout.firstEpoch;
  if (isAboutThis && outcome?.release === release) {
    if (outcome.state === 'failed') return is('failed', outcome.message);
    if (outcome.excused)
      return is('absent', `cannot prove the release${outcome.message ? `: ${outcome.message}` : ''}`);
    if (outcome.state === 'progressing') {
      // Silence is no excuse here: the release may be what cut the cluster off.
      const since = sighting.progressingSince.get(progressKey(pool?.name, release)) ?? sighting.receivedAt;
      if (now - since <= timeout) return is('updating', outcome.message);
      return is('failed', `did not become healthy in time${outcome.message ? `: ${outcome.message}` : ''}`);
    }
    if (!isSilent(sighting, now)) return { ...is('healthy'), heardAt: sighting.receivedAt };
  }
  if (isSilent(sighting, now)) return is('absent', 'is silent');
  if (isAboutThis && pool && !outcome && held.waves > wave) return is('unaffected', 'runs no add-on of its own');
  const openedAt = wave === undefined ? undefined : rollout.opened[wave]?.at;
  if (openedAt === undefined || now - openedAt <= timeout) return is('waiting', report.problem);
  return is('absent', report.problem ?? 'did not take the release in time');
}
