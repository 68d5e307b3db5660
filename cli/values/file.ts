// The file that `rockpool values apply` reads.
import { z } from 'zod';
import { domainSchema, prometheusSchema, type SettingsChange, valueNameSchema } from '../../lib/operator/values.ts';
import { addonNameSchema } from '../../lib/protocol/releases/addon.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { describeClusters } from '../fleet.ts';

/** The names of each cluster's pools. */
export type Registered = ReadonlyMap<string, ReadonlySet<string>>;

/** Read as written: an add-on's declaration gives a value its type, where YAML would make 83 of 0123. */
const valuesSchema = z.record(valueNameSchema, z.string());

const clusterSchema = z.strictObject({
  ingressDomain: domainSchema.optional(),
  prometheus: prometheusSchema.optional(),
  addons: z.record(addonNameSchema, z.boolean()).optional(),
  values: valuesSchema.optional(),
  pools: z.record(z.string(), valuesSchema.optional()).optional(),
});

/** The schema checks against the fleet too, so that each such fault also comes with its line. */
function fileSchema(registered: Registered): z.ZodType<SettingsChange[]> {
  const file = z.strictObject({ clusters: z.record(z.string(), clusterSchema.optional()) });
  return file.transform(({ clusters }, context) =>
    Object.entries(clusters).flatMap(([cluster, { pools = {}, ...own } = {}]) => {
      const fault = (message: string, ...path: string[]): void =>
        context.addIssue({ code: 'custom', path: ['clusters', cluster, ...path], message });
      const known = registered.get(cluster);
      if (!known) fault(`no such cluster. ${describeClusters([...registered.keys()])}`);
      const ofPools = Object.entries(pools).map(([pool, values]) => {
        if (known && !known.has(pool))
          fault('no such pool. Create it first, with "rockpool pool apply"', 'pools', pool);
        return { cluster, pool, replace: true, values };
      });
      // So that one file can hold a cluster's pools, and another its own settings.
      return Object.keys(own).length === 0 ? ofPools : [{ cluster, replace: true, ...own }, ...ofPools];
    }),
  );
}

export function readValuesFile(path: string, registered: Registered): Promise<SettingsChange[]> {
  return readUserFile(path, fileSchema(registered));
}
