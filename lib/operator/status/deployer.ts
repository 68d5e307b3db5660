// The deployer's part of a cluster's status in the operator API.
import { z } from 'zod';

/** What the deployer last found, in a cluster with add-ons that the cloud reaches. */
export const deployerStatusSchema = z.object({
  /** `waiting` is until the first visit with the list's image, and `installed` means that the updater runs and has enrolled. */
  state: z.enum(['waiting', 'starting', 'installed', 'failed']),
  message: z.string().optional(),
  checkedAt: z.iso.datetime().optional(),
  /** When it last had to write anything. */
  changedAt: z.iso.datetime().optional(),
});
export type DeployerStatus = z.infer<typeof deployerStatusSchema>;
