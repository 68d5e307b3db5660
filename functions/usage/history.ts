// Adds stretches of use to a pool's history, and sums up its month and its rate.
import { USAGE_POINTS } from '../../lib/operator/usage.ts';
import type { History, Summary } from '../notes/items.ts';
import { amountsAt, NO_SERIES, type Stretch, startOf, stepAt, withStretches } from './series.ts';

export const NO_HISTORY: History = { minute: NO_SERIES, hour: NO_SERIES, day: NO_SERIES, month: NO_SERIES };

/** A shop's week has quiet days and busy ones, so the rate is taken over a whole one when there is one. */
const RATE_STEPS = [
  { step: 'day', least: 2, most: 7 },
  { step: 'hour', least: 1, most: USAGE_POINTS.hour - 1 },
  { step: 'minute', least: 3, most: USAGE_POINTS.minute - 1 },
] as const;

/** From whole steps only. The first is left out too, since it has the downloads of joining in it. */
function bytesPerDayOf(history: History, since: number, measuredAt: number): number | undefined {
  for (const { step, least, most } of RATE_STEPS) {
    const end = stepAt(step, measuredAt);
    const steps = Math.min(most, end - stepAt(step, since) - 1);
    if (steps < least) continue;
    let used = 0;
    for (let number = end - steps; number < end; number++) used += amountsAt(history[step], number).used;
    return Math.round((used * startOf('day', 1)) / startOf(step, steps));
  }
  return undefined;
}

export function extend(
  before: { readonly history: History; readonly summary: Summary | undefined },
  stretches: readonly Stretch[],
): typeof before {
  if (stretches.length === 0) return before;
  const history: History = {
    minute: withStretches(before.history.minute, 'minute', stretches),
    hour: withStretches(before.history.hour, 'hour', stretches),
    day: withStretches(before.history.day, 'day', stretches),
    month: withStretches(before.history.month, 'month', stretches),
  };
  const ends = stretches.map(({ to }) => to);
  const since = before.summary?.since ?? Math.min(...ends);
  const measuredAt = Math.max(before.summary?.measuredAt ?? 0, ...ends);
  const month = history.month.last;
  const bytesPerDay = bytesPerDayOf(history, since, measuredAt);
  return { history, summary: { month, ...amountsAt(history.month, month), since, measuredAt, bytesPerDay } };
}
