// What a stand-in kubelet is told about its node.
import { z } from 'zod';

export const standInConfigSchema = z.strictObject({
  node: z.string(),
  /** Unique in the cluster. It selects the node's pod addresses. */
  number: z.int().min(1),
  /** As the agent writes it for kubelet. */
  kubeconfig: z.string(),
  /** Where it lists the images that it has "pulled", one a line, for `rockpool doctor`. */
  imagesFile: z.string().optional(),
  graceSeconds: z.number().positive(),
  labels: z.record(z.string(), z.string()),
});
export type StandInConfig = Readonly<z.infer<typeof standInConfigSchema>>;
