// What pools' links carry, as the operator API shows it. Amounts are bytes, in both directions. Months are UTC's.
import { z } from 'zod';

const time = z.iso.datetime();

export const BUDGET_STATES = ['within', 'at-risk', 'exceeded'] as const;
export type BudgetState = (typeof BUDGET_STATES)[number];

export const poolUsageSchema = z.object({
  /** Such as 2026-03. */
  month: z.string(),
  /** Counted at the agents' sockets. Image pulls and pods' own traffic do not pass there. */
  used: z.number(),
  /** An estimate of what the same clients would have used on top, with no agent. */
  saved: z.number(),
  /** Of `used` at the month's end. Null until the pool has been measured for long enough. */
  forecast: z.number().nullable(),
  budget: z.object({ bytes: z.number(), state: z.enum(BUDGET_STATES) }).nullable(),
  /** When a member's count last arrived. Null if none ever has. */
  measuredAt: time.nullable(),
});
export type PoolUsage = z.infer<typeof poolUsageSchema>;

export const USAGE_STEPS = ['minute', 'hour', 'day', 'month'] as const;
export type UsageStep = (typeof USAGE_STEPS)[number];

/** How many of each are kept. */
export const USAGE_POINTS: Readonly<Record<UsageStep, number>> = { minute: 60, hour: 48, day: 62, month: 13 };

/** Of a pool, a cluster or the fleet. Oldest first, with no gap; the last point is still filling. */
export const usageHistorySchema = z.object({
  step: z.enum(USAGE_STEPS),
  points: z.array(z.object({ at: time, used: z.number(), saved: z.number() })),
});
export type UsageHistory = z.infer<typeof usageHistorySchema>;

export interface UsageQuery {
  readonly step: UsageStep;
  readonly cluster?: string;
  /** Needs `cluster`. */
  readonly pool?: string;
}

/** To GET. The answer is a `UsageHistory`. */
export function usagePath({ step, cluster, pool }: UsageQuery): string {
  return `/v1/usage?${new URLSearchParams({ step, ...(cluster && { cluster }), ...(pool && { pool }) })}`;
}
