// The `workloads` section of a node's note: the upgrades of static pods and DaemonSets that need a person.
import { z } from 'zod';

export const MOST_LISTED = 4;
export const LONGEST_NAME = 80;
export const LONGEST_REASON = 120;

export const workloadsSectionSchema = z.object({
  upgrades: z
    .array(
      z.object({
        /** `staticpodset/NAME` or `daemonset/NAMESPACE/NAME`. */
        workload: z.string().max(LONGEST_NAME),
        /** It waits for approval at the site; it failed, and the old pod is back; or the node cannot try it. */
        state: z.enum(['waiting', 'reverted', 'blocked']),
        reason: z.string().max(LONGEST_REASON).optional(),
      }),
    )
    .max(MOST_LISTED),
  /** How many there are besides. */
  more: z.int().nonnegative().optional(),
});
export type WorkloadsSection = Readonly<z.infer<typeof workloadsSectionSchema>>;
