// The releases of one cluster, or of one pool: the last good one, the one on trial, and those that have failed.
import { z } from 'zod';
import { type BundleRef, bundleRefSchema } from '../../../lib/protocol/releases/bundle.ts';
import type { Tick } from '../pace.ts';

/** A release whose bundle has been verified and stored. Its manager is settled then, and never changes. */
const stockedSchema = bundleRefSchema.extend({ managerImage: z.string() });
export type Stocked = z.infer<typeof stockedSchema>;

const trialSchema = z.object({
  release: stockedSchema,
  spentMs: z.number(),
  /** Absent while it is not healthy. */
  healthyMs: z.number().optional(),
  /** What may ail without failing it. */
  excused: z.array(z.string()),
});

const ailmentSchema = z.object({
  name: z.string(),
  spentMs: z.number(),
  /** Absent if it began under the good release. Else it is `older` than that, or came with the track's `first`. */
  origin: z.enum(['older', 'first']).optional(),
});

export const trackSchema = z.object({
  good: stockedSchema.optional(),
  /** The digest of the release that was good before that one. */
  former: z.string().optional(),
  /** Of a pool that was given its cluster's good release with no trial, and has not been seen well yet. */
  isNew: z.boolean().optional(),
  /** What is unhealthy under the good release, and for how long it has been. */
  ailing: z.array(ailmentSchema).optional(),
  trial: trialSchema.optional(),
  /** Newest first. */
  failed: z.array(z.object({ digest: z.string(), reason: z.string() })),
});
export type Track = z.infer<typeof trackSchema>;

/** What the cluster shows of the release that a track runs. */
export type Verdict =
  /** Its manager does not run, or has not spoken about it. */
  | { readonly kind: 'down' | 'silent'; readonly message: string }
  /** Nothing can be learnt of it now, so no time counts against it. */
  | { readonly kind: 'waiting'; readonly message: string; readonly isAway?: boolean }
  /** It is healthy if nothing ails. What is `retuned` was well until its users changed their settings. */
  | {
      readonly kind: 'seen';
      readonly ailing: readonly string[];
      readonly retuned: readonly string[];
      readonly message?: string;
    };

export const NEW_TRACK: Track = { failed: [] };

/** Among a track's ailments, for nodes that are away. No add-on can have this name. */
const AWAY = 'its nodes';
const FAILURES_KEPT = 32;
const MAX_REASON_LENGTH = 300;

export function runningOn({ good, trial }: Track): Stocked | undefined {
  return trial?.release ?? good;
}

export function failureOf({ failed }: Track, { digest }: BundleRef): string | undefined {
  return failed.find((failure) => failure.digest === digest)?.reason;
}

/** Opens a trial of the wanted release, or ends that of another. `stocked` is absent until its bundle is here. */
export function aim(track: Track, wanted: BundleRef, stocked: Stocked | undefined, tick: Tick): Track {
  if (wanted.digest === track.trial?.release.digest) return track;
  if (wanted.digest === track.good?.digest || failureOf(track, wanted)) return { ...track, trial: undefined };
  if (!stocked) return track;
  // What was broken long before a release is not its fault, and must not keep every later release out.
  const excused = (track.ailing ?? []).filter(({ spentMs }) => spentMs >= tick.timeoutMs).map(({ name }) => name);
  return { ...track, trial: { release: stocked, spentMs: 0, excused } };
}

/**
 * Whether nothing that keeps the running release from being healthy speaks against it. A first install does speak
 * against a line's first release. Once the line `hasPrevious`, clusters that ran that one can tell better.
 */
export function isExcused({ trial, ailing = [] }: Track, verdict: Verdict, hasPrevious: boolean): boolean {
  if (verdict.kind === 'waiting') return Boolean(verdict.isAway && trial?.excused.includes(AWAY));
  if (verdict.kind !== 'seen' || trial || verdict.ailing.length === 0) return false;
  const inherited = ailing
    .filter(({ origin }) => origin === 'older' || (origin === 'first' && hasPrevious))
    .map(({ name }) => name);
  return verdict.ailing.every((name) => inherited.includes(name) || verdict.retuned.includes(name));
}

function watchGood(track: Track, verdict: Verdict, { elapsedMs, timeoutMs }: Tick): Track {
  const before = track.ailing ?? [];
  const aged = (name: string): z.infer<typeof ailmentSchema> => {
    const known = before.find((ailment) => ailment.name === name);
    if (known) return { ...known, spentMs: Math.min(timeoutMs, known.spentMs + elapsedMs) };
    return { name, spentMs: 0, origin: track.isNew ? 'first' : undefined };
  };
  if (verdict.kind === 'seen') {
    return { ...track, ailing: verdict.ailing.map(aged), isNew: verdict.ailing.length > 0 ? track.isNew : undefined };
  }
  if (verdict.kind !== 'waiting' || !verdict.isAway) return track;
  return { ...track, ailing: [...before.filter(({ name }) => name !== AWAY), aged(AWAY)] };
}

/** Lets time pass. A trial ends with its release as the good one, or among the failed. */
export function judge(track: Track, verdict: Verdict, tick: Tick): Track {
  const { good, trial, failed } = track;
  if (!trial) return watchGood(track, verdict, tick);
  if (verdict.kind === 'waiting') return track;

  const { release, excused } = trial;
  const spentMs = Math.min(tick.timeoutMs, trial.spentMs + tick.elapsedMs);
  const originOf = (name: string) => (excused.includes(name) ? 'older' : good ? undefined : 'first');
  const adopted = (names: readonly string[]): Track => ({
    good: release,
    former: good?.digest,
    ailing: names.map((name) => ({ name, spentMs: tick.timeoutMs, origin: originOf(name) })),
    failed,
  });
  if (verdict.kind === 'seen' && verdict.ailing.every((name) => [...excused, ...verdict.retuned].includes(name))) {
    const healthyMs = trial.healthyMs === undefined ? 0 : trial.healthyMs + tick.elapsedMs;
    return healthyMs >= tick.settleMs ? adopted(verdict.ailing) : { ...track, trial: { ...trial, spentMs, healthyMs } };
  }
  if (spentMs >= tick.timeoutMs && good) {
    const why = `not healthy within ${tick.timeoutMs / 1000} s: ${verdict.message ?? 'the manager gave no reason'}`;
    const failure = { digest: release.digest, reason: why.slice(0, MAX_REASON_LENGTH) };
    return { ...track, trial: undefined, failed: [failure, ...failed].slice(0, FAILURES_KEPT) };
  }
  // A first release has nothing to return to. If its manager works, it is still better to return to than nothing.
  if (spentMs >= tick.timeoutMs && verdict.kind === 'seen') return adopted(verdict.ailing);
  // The manager is silent for a moment after every change of a value, which says nothing against the release.
  return { ...track, trial: { ...trial, spentMs, healthyMs: verdict.kind === 'silent' ? trial.healthyMs : undefined } };
}
