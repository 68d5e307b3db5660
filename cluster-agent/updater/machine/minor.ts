// Which Kubernetes minor a cluster is on. While its control plane is upgraded, API servers of two minors take turns to
// answer, and the add-ons must stay with the old one until the last of those has gone.
import { z } from 'zod';
import { minorOf } from '../../../lib/protocol/releases/versions.ts';
import type { Tick } from '../pace.ts';

export const minorStateSchema = z.object({
  settled: z.string(),
  /** The last answer of an API server of that minor. */
  gitVersion: z.string(),
  /** Another minor, which has given all the latest answers. */
  rival: z.object({ minor: z.string(), spentMs: z.number(), answers: z.int() }).optional(),
});
export type MinorState = z.infer<typeof minorStateSchema>;

/** With one old API server left among three, a given run this long is a chance of one in 190,000. */
const ANSWERS_TO_SETTLE = 30;

export function followMinor(state: MinorState | undefined, gitVersion: string, tick: Tick): MinorState | undefined {
  const minor = minorOf(gitVersion);
  if (!minor) return state;
  if (!state || minor === state.settled) return { settled: minor, gitVersion };
  const { settled, rival } = state;
  if (rival?.minor !== minor) return { ...state, rival: { minor, spentMs: 0, answers: 1 } };

  const [spentMs, answers] = [rival.spentMs + tick.elapsedMs, rival.answers + 1];
  // Going back is rare, and a run of old answers is likeliest just after a move that came too soon.
  const caution = minor.localeCompare(settled, 'en', { numeric: true }) < 0 ? 4 : 1;
  const hasWon = answers >= ANSWERS_TO_SETTLE * caution && spentMs >= tick.minorHoldMs * caution;
  return hasWon ? { settled: minor, gitVersion } : { ...state, rival: { minor, spentMs, answers } };
}
