// The operator API's route for use over time.
import { z } from 'zod';
import { USAGE_POINTS, USAGE_STEPS, type UsageHistory, type UsageQuery } from '../../lib/operator/usage.ts';
import { clusterNameSchema, poolNameSchema } from '../../lib/protocol/names.ts';
import { historySchema, NOTES, type PoolNotes, unpack } from '../notes/items.ts';
import { queryOf, type Routes } from '../operator/call.ts';
import { json } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import type { Table } from '../platform/table.ts';
import { poolKey } from '../registry/items.ts';
import { findPool, noSuchPool, requireCluster } from '../registry/lookup.ts';
import { isoTime } from '../registry/views.ts';
import { amountsAt, startOf, stepAt } from './series.ts';

const querySchema = z
  .strictObject({
    step: z.enum(USAGE_STEPS).default('day'),
    cluster: clusterNameSchema.optional(),
    pool: poolNameSchema.optional(),
  })
  .refine(({ cluster, pool }) => cluster || !pool, { error: 'give the cluster that the pool is in' });

async function readScope(table: Table, { cluster, pool: name }: UsageQuery): Promise<PoolNotes[]> {
  if (cluster) await requireCluster(table, cluster);
  if (!cluster || !name) {
    return (await table.query(NOTES, { prefix: cluster && poolKey(cluster, '') })).map(({ value }) => value);
  }
  const [pool, stored] = await Promise.all([
    findPool(table, { cluster, name }),
    table.get(NOTES, poolKey(cluster, name)),
  ]);
  if (!pool) throw noSuchPool({ cluster, name });
  return stored?.value.createdAt === pool.createdAt ? [stored.value] : [];
}

export async function readUsageHistory({ table, now }: Platform, query: UsageQuery): Promise<UsageHistory> {
  const { step } = query;
  const all = (await readScope(table, query)).map(({ history }) => unpack(history, historySchema)[step]);
  const first = stepAt(step, now()) - USAGE_POINTS[step] + 1;
  const points = Array.from({ length: USAGE_POINTS[step] }, (_, index) => {
    let [used, saved] = [0, 0];
    for (const series of all) {
      const amounts = amountsAt(series, first + index);
      used += amounts.used;
      saved += Math.max(0, amounts.saved);
    }
    return { at: isoTime(startOf(step, first + index)), used, saved };
  });
  return { step, points };
}

export const usageRoutes: Routes = {
  '/v1/usage': {
    GET: async (call) => json(200, await readUsageHistory(call.platform, queryOf(querySchema, call))),
  },
};
