// What the deployer remembers of its last visit to each cluster.
import { z } from 'zod';
import { deployerStatusSchema } from '../../lib/operator/status/deployer.ts';
import type { Partition } from '../platform/table.ts';

const visitSchema = z.object({
  state: deployerStatusSchema.shape.state.exclude(['waiting']),
  message: z.string().optional(),
  /** The updater's image that it came to install. */
  image: z.string(),
  checkedAt: z.number(),
  changedAt: z.number().optional(),
  nextAt: z.number(),
  /** Visits in a row that did not find the updater running and enrolled. */
  setbacks: z.number(),
  /** As `keepUpdater` gave it. */
  seal: z.string().optional(),
});
export type Visit = z.infer<typeof visitSchema>;

/** Keyed by the cluster's uid. */
export const VISITS: Partition<Visit> = { name: 'deployer', schema: visitSchema };
