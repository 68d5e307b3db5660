// Knows an event that its sender has sent again, having died before it could note that the bus had taken it.
import { digestOf, type Entry } from './items.ts';

/** A sender tries again within a sweep or two. */
const REPEAT_MS = 150_000;

/** These carry the time at which they happened, so a repeat has the first one's key and needs no search. */
const DATED = /^(PoolDark|PoolReturned|LeaderChanged|Node(Direct|Relayed|Dead))$/;

/** After an event that matches the second of a pair, one that matches the first is news again. */
const UNDONE_BY: readonly (readonly [RegExp, RegExp])[] = [
  [/^RolloutPaused/, /^RolloutResumed/],
  [/^RolloutResumed/, /^RolloutPaused/],
  [/^(Rollout|Wave)/, /^Rollout(Halted|Aborted)/],
  [/^(Rollout(Halted|Aborted)|Wave)/, /^RolloutStarted/],
  [/^Workload/, /^Workload/],
  [/(Added|Created|Enrolled)$/, /(Removed|Revoked)$/],
  [/(Removed|Revoked)$/, /(Added|Created|Enrolled)$/],
];

export function isDated({ type }: Entry): boolean {
  return DATED.test(type);
}

/** `recent` is the newest first. When in doubt it says no: an event shown twice does less harm than one left out. */
export function isRepeat(entry: Entry, recent: readonly Entry[]): boolean {
  const digest = digestOf(entry);
  const undoes = ({ type }: Entry): boolean => UNDONE_BY.some(([done, by]) => done.test(entry.type) && by.test(type));
  for (const earlier of recent) {
    const ago = Date.parse(entry.time) - Date.parse(earlier.time);
    if (ago > REPEAT_MS) return false;
    // With the same time it is this very event, whose other copies may still have to be written.
    if (digestOf(earlier) === digest) return ago !== 0;
    if (undoes(earlier)) return false;
  }
  return false;
}
