// The `upgrade` section of a node's note: where its agent stands with the release that its pool was assigned.
import { z } from 'zod';

export const MAX_UPGRADE_REASON = 300;

const upgradePhaseSchema = z.enum([
  /** It runs what is wanted, and that has passed its trial. Or nothing is wanted. */
  'current',
  /** It is getting the version list or the release, from the cloud or a peer. */
  'fetching',
  /** The release is ready on its disk. It waits for its turn, or for the maintenance window. */
  'waiting',
  /** It is restarting into `wanted`, or runs that and is not yet sure of it. */
  'trial',
  /** `wanted` failed here, and the node is back on `running`. It will not try that release again by itself. */
  'failed',
  /** Nothing was changed, for a reason that is not the release's: no pinned key, a full disk, an old Node.js. */
  'refused',
]);
export type UpgradePhase = z.infer<typeof upgradePhaseSchema>;

export const upgradeNoteSchema = z.object({
  running: z.string().max(63),
  wanted: z.string().max(63).optional(),
  phase: upgradePhaseSchema,
  /** That of the assignment which this is about. A release that failed is tried again under a later one. */
  attempt: z.int().optional(),
  /** The cloud's tick when the phase began, or when this agent started. */
  since: z.int().optional(),
  /** Why it failed, refuses or waits. */
  reason: z.string().max(MAX_UPGRADE_REASON).optional(),
});
export type UpgradeNote = z.infer<typeof upgradeNoteSchema>;
