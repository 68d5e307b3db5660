// An informer watches in laps: it asks for five to ten minutes, and goes straight on from where that ended. To the API
// server, which judges a watch only as it opens, a run of laps is no different from one long watch.
import type { Timing } from '../../../lib/protocol/timing.ts';
import type { Read } from './read.ts';

/** A run of laps lasts no longer on one word from the API server, which allows this to a watch that sets no limit. */
export const LONGEST_RUN_MS = 60 * 60_000;

export interface Lap {
  readonly after: string;
  readonly ms: number;
}

/** Undefined for any other read. A short watch is no lap: its client is polling, and wants the API server's word. */
export function lapOf({ verb, initial, currency, timeoutSeconds = 0 }: Read, { grace }: Timing): Lap | undefined {
  const ms = timeoutSeconds * 1000;
  if (verb !== 'watch' || initial !== 'none' || !('version' in currency)) return undefined;
  return ms >= grace && ms <= LONGEST_RUN_MS / 2 ? { after: currency.version, ms } : undefined;
}

/** A watch that was refused or broke off is no lap, or repeating it would keep a right alive. Timers may fire early. */
export function hasRunItsTime({ ms }: Lap, lastedMs: number): boolean {
  return lastedMs >= 0.95 * ms;
}
