// Raises each of a budget's two events once in a month. A new budget may raise them again.
import { isDeepStrictEqual } from 'node:util';
import { type BudgetEvent, NOTES, type PoolNotes } from '../notes/items.ts';
import type { Platform } from '../platform/ports.ts';
import { type Item, updateItem } from '../platform/table.ts';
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
    at: now,
    detail: { ...where, month, budget: budget.bytes, used, forecast: forecast ?? undefined },
  };
  return {
    ...stored,
    raised: { month, budget: budget.bytes, types: [...types, type] },
    owed: [...(owed ?? []), event].slice(-MAX_OWED),
  };
}

/** An event stays owed until the bus has it, so it is sent again with the pool's next readings rather than lost. */
export async function sendBudgetEvents(
  { table, events }: Pick<Platform, 'table' | 'events'>,
  { key, value: { owed } }: Item<PoolNotes>,
): Promise<void> {
  if (!owed) return;
  await events.put(owed);
  await updateItem(table, NOTES, key, (current) => {
    if (!current?.owed) return undefined;
    const { owed: waiting, ...rest } = current;
    const left = waiting.filter((event) => !owed.some((sent) => isDeepStrictEqual(sent, event)));
    return left.length > 0 ? { ...rest, owed: left } : rest;
  });
}
