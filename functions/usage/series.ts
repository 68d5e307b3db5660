// A pool's use over time, in steps of a minute, an hour, a day and a month. All of it is by the cloud's clock, in UTC.
import { z } from 'zod';
import { USAGE_POINTS, type UsageStep } from '../../lib/operator/usage.ts';

export interface Amounts {
  readonly used: number;
  /** Below zero where the agents' own traffic outweighed what they spared. */
  readonly saved: number;
}

/** Consecutive steps, of which the last has the number `last`. */
export const seriesSchema = z.object({ last: z.number(), used: z.array(z.number()), saved: z.array(z.number()) });
export type Series = z.infer<typeof seriesSchema>;

export const NO_SERIES: Series = { last: 0, used: [], saved: [] };

const STEP_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** Steps are numbered from 1970. */
export function stepAt(step: UsageStep, at: number): number {
  if (step !== 'month') return Math.floor(at / STEP_MS[step]);
  const date = new Date(at);
  return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
}

export function startOf(step: UsageStep, number: number): number {
  return step === 'month' ? Date.UTC(1970, number) : number * STEP_MS[step];
}

export function amountsAt({ last, used, saved }: Series, number: number): Amounts {
  const index = used.length - 1 - (last - number);
  return { used: used[index] ?? 0, saved: saved[index] ?? 0 };
}

/** What was used at some time between two readings. */
export interface Stretch extends Amounts {
  readonly from: number;
  readonly to: number;
}

/** The part of a stretch that lies before a time, taking its use to be even. Rounding here keeps the parts' sum exact. */
function before({ from, to, used, saved }: Stretch, at: number): Amounts {
  const share = at > to ? 1 : at <= from ? 0 : (at - from) / (to - from);
  return { used: Math.round(used * share), saved: Math.round(saved * share) };
}

export function withStretches(series: Series, step: UsageStep, stretches: readonly Stretch[]): Series {
  if (stretches.length === 0) return series;
  const last = Math.max(series.last, ...stretches.map(({ to }) => stepAt(step, to)));
  const held = series.used.length > 0 ? [series.last - series.used.length + 1] : [];
  const earliest = Math.min(...held, ...stretches.map(({ from }) => stepAt(step, from)));
  const next: Series = { last, used: [], saved: [] };
  for (let number = Math.max(earliest, last - USAGE_POINTS[step] + 1); number <= last; number++) {
    let { used, saved } = amountsAt(series, number);
    for (const stretch of stretches) {
      const [start, end] = [before(stretch, startOf(step, number)), before(stretch, startOf(step, number + 1))];
      used += end.used - start.used;
      saved += end.saved - start.saved;
    }
    next.used.push(used);
    next.saved.push(saved);
  }
  return next;
}
