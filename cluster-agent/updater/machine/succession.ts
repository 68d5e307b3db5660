// How the updater moves to another image of itself, where no deployer does that. Nothing else could undo a bad move,
// so both ends guard it: the old updater stays until the new one has started, and the new one goes back unless it
// hears from the cloud.
import { z } from 'zod';
import type { Tick } from '../pace.ts';

export const successionSchema = z.object({
  attempt: z.object({ from: z.string(), to: z.string(), spentMs: z.number() }).optional(),
  /** The last attempt that failed. */
  failure: z.object({ from: z.string(), to: z.string(), reason: z.string() }).optional(),
});
export type Succession = z.infer<typeof successionSchema>;

export interface SuccessionInput {
  /** The image of this process. */
  readonly own: string;
  /** The list's, if it may be followed now. */
  readonly wanted?: string;
  /** Whether the cloud has answered this process. */
  readonly heard: boolean;
  /** Why a pod of the updater does not run. */
  readonly trouble?: string;
}

export function succeed({ attempt, failure }: Succession, input: SuccessionInput, tick: Tick): Succession {
  const { own, wanted, heard, trouble } = input;
  if (!attempt) {
    const isNew = wanted !== undefined && wanted !== own && wanted !== failure?.to;
    return { attempt: isNew ? { from: own, to: wanted, spentMs: 0 } : undefined, failure };
  }
  const { from, to } = attempt;
  // With a third image, an administrator has stepped in.
  if (own === to ? heard : own !== from) return {};
  const spentMs = attempt.spentMs + tick.elapsedMs;
  if (spentMs < tick.timeoutMs) return { attempt: { from, to, spentMs }, failure };
  return { failure: { from, to, reason: own === to ? 'it did not reach the cloud' : (trouble ?? 'it did not start') } };
}

/** What the updater's Deployment must be changed to, if anything. */
export function imageToDeploy({ attempt, failure }: Succession, deployed: string | undefined): string | undefined {
  if (attempt) return deployed === attempt.to ? undefined : attempt.to;
  return failure && deployed === failure.to ? failure.from : undefined;
}
