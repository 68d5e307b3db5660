// Raises each of a budget's two events once in a month. A new budget may raise them again.
import type { BudgetEvent, PoolNotes } from '../notes/items.ts';
import type { Pool } from '../registry/items.ts';
import { usageOf } from './view.ts';

const TYPES = { within: undefined, 'at-risk': 'DataBudgetAtRisk', exceeded: 'DataBudgetExceeded' } as const;

/** Keeps the item small through a long outage of the bus. */
const MAX_OWED = 8;

/** The same object, if there is nothing to raise. */
export function withBudgetJudged(stored: PoolNotes, pool: Pool, now: number): PoolNotes {
  const { month, used, forecast, budget } = usageOf(pool, stored, now);
  const type = budget && TYPES[budget.state];
  if (!type) return stored;
  const { raised, owed } = stored;
  const types = raised?.month === month && raised.budget === budget.bytes ? raised.types : [];
  if (types.includes(type)) return stored;
  const where = { cluster: pool.cluster, pool: pool.name };
  const event: BudgetEvent = {
    type,
    detail: { ...where, month, budget: budget.bytes, used, forecast: forecast ?? undefined },
  };
  return {
    ...stored,
    raised: { month, budget: budget.bytes, types: [...types, type] },
    owed: { since: now, events: [...(owed?.events ?? []), event].slice(-MAX_OWED) },
  };
}
