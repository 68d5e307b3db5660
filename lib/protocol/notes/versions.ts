// The section of a note that says what a node runs.
import { z } from 'zod';

const versionSchema = z.string().min(1).max(64);

export const versionsSectionSchema = z.object({
  agent: versionSchema,
  /** Absent until kubelet has spoken through the agent. */
  kubelet: versionSchema.optional(),
});
