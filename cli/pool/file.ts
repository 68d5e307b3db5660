// The file that `rockpool pool apply` reads.
import { z } from 'zod';
import type { PoolAddress } from '../../lib/operator/client.ts';
import { type Declared, withDefaults } from '../../lib/operator/pool-spec.ts';
import { newPoolSchema } from '../../lib/operator/pools.ts';
import { clusterNameSchema } from '../../lib/protocol/names.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { describeClusters } from '../fleet.ts';

export type DeclaredPool = PoolAddress & Declared;

/** The schema checks against the fleet too, so that each such fault also comes with its line. */
function fileSchema(clusters: readonly string[], chosen: string | undefined): z.ZodType<DeclaredPool[]> {
  const known = describeClusters(clusters);
  const cluster = clusterNameSchema.refine((name) => clusters.includes(name), { error: `no such cluster. ${known}` });
  const file = z.strictObject({
    cluster: cluster
      .refine((name) => !chosen || name === chosen, { error: `--cluster says "${chosen}". Drop one of the two` })
      .optional(),
    pools: z.array(newPoolSchema.extend({ cluster: cluster.optional() })),
  });
  return file.transform(({ cluster: shared, pools }, context) => {
    const fallback = shared ?? chosen ?? (clusters.length === 1 ? clusters[0] : undefined);
    const seen = new Set<string>();
    return pools.map(({ cluster = fallback ?? '', name, ...spec }, index) => {
      const fault = (message: string): void => context.addIssue({ code: 'custom', path: ['pools', index], message });
      if (!cluster) fault(`name its cluster with "cluster:" or --cluster. ${known}`);
      else if (seen.has(`${cluster}/${name}`)) fault(`pool "${name}" is listed twice. Merge the two entries`);
      seen.add(`${cluster}/${name}`);
      return { cluster, name, ...withDefaults(spec) };
    });
  });
}

/** `clusters` are the fleet's, and `chosen` is the one given by `--cluster`. */
export async function readPoolsFile(
  path: string,
  clusters: readonly string[],
  chosen?: string,
): Promise<DeclaredPool[]> {
  if (chosen && !clusters.includes(chosen)) {
    throw new InputError(`There is no cluster "${chosen}". ${describeClusters(clusters)}.`);
  }
  return readUserFile(path, fileSchema(clusters, chosen));
}
