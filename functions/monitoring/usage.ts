// Each pool's month of data, as Prometheus metrics.
import type { Registry } from 'prom-client';
import { BUDGET_STATES, type PoolUsage } from '../../lib/operator/usage.ts';
import { NOTES } from '../notes/items.ts';
import type { Table } from '../platform/table.ts';
import { valuesByKey } from '../platform/table.ts';
import { POOLS } from '../registry/items.ts';
import { usageOf } from '../usage/view.ts';
import { gauge } from './gauge.ts';

export interface MeteredPool extends PoolUsage {
  readonly cluster: string;
  readonly pool: string;
}

export async function readUsage(table: Table, now: number): Promise<MeteredPool[]> {
  const [pools, notes] = await Promise.all([table.query(POOLS), table.query(NOTES)]);
  const stored = valuesByKey(notes);
  return pools.map(({ key, value }) => ({
    cluster: value.cluster,
    pool: value.name,
    ...usageOf(value, stored.get(key), now),
  }));
}

export function addUsage(to: Registry, pools: readonly MeteredPool[]): void {
  const ofPool = (name: string, help: string) => gauge(to, `pool_data_${name}`, help, 'cluster', 'pool');
  const used = ofPool('used_bytes', "What the pool's agents have sent and received this month, in UTC.");
  const saved = ofPool('saved_bytes', 'An estimate of what it would have used on top this month, with no agents.');
  const forecast = ofPool('forecast_bytes', 'What it will have used by the end of the month, at its recent rate.');
  const budget = ofPool('budget_bytes', 'Its budget for a month.');
  const standing = gauge(
    to,
    'pool_data_budget_state',
    '1 for how it stands to its budget.',
    'cluster',
    'pool',
    'state',
  );
  const measured = ofPool('measured_timestamp_seconds', 'When the latest count was taken.');
  for (const { cluster, pool, ...usage } of pools) {
    const labels = { cluster, pool };
    if (usage.budget) {
      budget.set(labels, usage.budget.bytes);
      for (const state of BUDGET_STATES) standing.set({ ...labels, state }, Number(state === usage.budget.state));
    }
    // A pool that has never been measured has not used nothing.
    if (!usage.measuredAt) continue;
    used.set(labels, usage.used);
    saved.set(labels, usage.saved);
    measured.set(labels, Date.parse(usage.measuredAt) / 1000);
    if (usage.forecast !== null) forecast.set(labels, usage.forecast);
  }
}
