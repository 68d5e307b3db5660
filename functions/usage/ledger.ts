// Turns members' running totals into stretches of use, each counted once however the readings travel.
import { z } from 'zod';
import type { Reading } from '../../lib/protocol/notes/statements.ts';
import type { Stretch } from './series.ts';

/** A disk that fails to mount for a while brings an earlier meter back, with all that was counted from it. */
const EARLIER_METERS = 2;

const accountSchema = z.object({
  /** Of the last reading. */
  tick: z.number(),
  meters: z.array(z.object({ meter: z.string(), used: z.number(), saved: z.number() })),
});
export type Account = z.infer<typeof accountSchema>;

/** By device. */
export const ledgerSchema = z.record(z.string(), accountSchema);

/** Undefined for a reading that is no later than the last. */
export function enter(
  account: Account | undefined,
  { tick, meter, used, saved }: Pick<Reading, 'tick' | 'meter' | 'used' | 'saved'>,
): { readonly account: Account; readonly stretch: Stretch } | undefined {
  if (account && tick <= account.tick) return undefined;
  const held = account?.meters ?? [];
  const last = held.find((each) => each.meter === meter) ?? { used: 0, saved: 0 };
  // A total goes back only if the node's disk lost a write. What was used meanwhile is unknown, and is not guessed.
  const gained = used < last.used ? { used: 0, saved: 0 } : { used: used - last.used, saved: saved - last.saved };
  const earlier = held.filter((each) => each.meter !== meter).sort((a, b) => b.used - a.used);
  return {
    account: { tick, meters: [{ meter, used, saved }, ...earlier.slice(0, EARLIER_METERS)] },
    stretch: { from: account?.tick ?? tick, to: tick, ...gained },
  };
}
