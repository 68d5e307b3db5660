// This node's Node object, as far as upgrades read it.
import { z } from 'zod';
import { textMapSchema } from '../../lib/protocol/workloads/placement.ts';

export const ownNodeSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    labels: textMapSchema,
    annotations: textMapSchema,
  }),
  spec: z.object({ taints: z.array(z.object({ key: z.string() })).default([]) }).prefault({}),
});
export type OwnNode = z.infer<typeof ownNodeSchema>;

/** In the agent's state folder. It exists once the node has been offered a static pod. */
export const WORKLOADS_FOLDER = 'workloads';
