// A pool's month as operators see it: what is used, where that is heading, and how it stands to the budget.
import type { BudgetState, PoolUsage } from '../../lib/operator/usage.ts';
import type { PoolNotes, Summary } from '../notes/items.ts';
import type { Pool } from '../registry/items.ts';
import { isoTime } from '../registry/views.ts';
import { startOf, stepAt } from './series.ts';

const DAY_MS = startOf('day', 1);

/** The rate runs from the last count, not from now: a pool that is out of touch may be using its link all the same. */
function forecastOf(summary: Summary | undefined, month: number, used: number): number | null {
  if (summary?.bytesPerDay === undefined) return null;
  const leftMs = startOf('month', month + 1) - Math.max(summary.measuredAt, startOf('month', month));
  return used + Math.round((summary.bytesPerDay * leftMs) / DAY_MS);
}

function stateOf(budget: number, used: number, forecast: number | null, summary: Summary | undefined): BudgetState {
  if (used > budget) return 'exceeded';
  // A new site's first hours, when everything is being installed, say little about its month.
  const isSeasoned = summary !== undefined && summary.measuredAt - summary.since >= DAY_MS;
  return isSeasoned && forecast !== null && forecast > budget ? 'at-risk' : 'within';
}

/** It unpacks nothing, so it is cheap for a whole fleet. */
export function usageOf(
  pool: Pick<Pool, 'settings' | 'createdAt'>,
  stored: Pick<PoolNotes, 'createdAt' | 'summary'> | undefined,
  now: number,
): PoolUsage {
  const summary = stored?.createdAt === pool.createdAt ? stored.summary : undefined;
  const month = Math.max(stepAt('month', now), summary?.month ?? 0);
  const { used, saved } = summary?.month === month ? summary : { used: 0, saved: 0 };
  const forecast = forecastOf(summary, month, used);
  const bytes = pool.settings.dataBudget;
  return {
    month: isoTime(startOf('month', month)).slice(0, 7),
    used,
    saved: Math.max(0, saved),
    forecast,
    budget: bytes === undefined ? null : { bytes, state: stateOf(bytes, used, forecast, summary) },
    measuredAt: summary ? isoTime(summary.measuredAt) : null,
  };
}
