import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { extend, NO_HISTORY } from '../../../functions/usage/history.ts';
import { type Account, enter } from '../../../functions/usage/ledger.ts';
import { usageOf } from '../../../functions/usage/view.ts';
import { DEFAULT_POOL_SETTINGS } from '../../../lib/protocol/roster.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const APRIL = Date.UTC(2031, 3);

type Taken = readonly [tick: number, used: number, meter?: string];

function after(readings: readonly Taken[]): ReturnType<typeof extend> {
  let account: Account | undefined;
  let kept: ReturnType<typeof extend> = { history: NO_HISTORY, summary: undefined };
  for (const [tick, used, meter = 'm'] of readings) {
    const entry = enter(account, { tick, meter, used, saved: -used });
    account = entry?.account ?? account;
    kept = extend(kept, entry ? [entry.stretch] : []);
  }
  return kept;
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

function viewAt(now: number, readings: readonly Taken[], dataBudget?: number): ReturnType<typeof usageOf> {
  const pool = { createdAt: 0, settings: { ...DEFAULT_POOL_SETTINGS, dataBudget } };
  return usageOf(pool, { createdAt: 0, summary: after(readings).summary }, now);
}

describe('readings', () => {
  it('add up to the last one to the byte, however they are lost, repeated and reordered', () => {
    const steps = fc.array(fc.tuple(fc.integer({ min: 1, max: 3 * DAY }), fc.nat()), { minLength: 1, maxLength: 15 });
    fc.assert(
      fc.property(steps, fc.array(fc.nat(), { maxLength: 30 }), (gains, arrivals) => {
        let [tick, used] = [APRIL - 9 * DAY, 0];
        const taken = gains.map(([ms, bytes]): Taken => {
          [tick, used] = [tick + ms, used + bytes];
          return [tick, used];
        });
        const arrived = arrivals.flatMap((index) => taken.slice(index % taken.length).slice(0, 1));
        const { month, day } = after([...arrived, ...taken.slice(-1), ...arrived]).history;
        expect([sum(month.used), sum(day.used), sum(day.saved) + used]).toEqual([used, used, 0]);
      }),
    );
  });

  it('share out an outage between the months that it spans', () => {
    expect(
      after([
        [APRIL - DAY, 0],
        [APRIL + 3 * DAY, 4000],
      ]).history.month.used,
    ).toEqual([1000, 3000]);
  });

  it('count a new meter from nothing, and an old one that returns from where it was', () => {
    const readings: Taken[] = [
      [APRIL, 9000],
      ...['w', 'x', 'y', 'z'].map((id, index): Taken => [APRIL + 1 + index, 10, id]),
      [APRIL + 9, 9100],
    ];
    expect(after(readings).summary?.used).toBe(9140);
  });

  it('go on from a total that a lost write has set back', () => {
    expect(
      after([
        [APRIL, 900],
        [APRIL + 1, 500],
        [APRIL + 2, 600],
      ]).summary?.used,
    ).toBe(1000);
  });
});

describe('a forecast', () => {
  const hourly = (hours: number): Taken[] =>
    Array.from({ length: hours + 1 }, (_, hour) => [APRIL + hour * HOUR, 1e6 + hour * 100]);

  it('counts what joining took once, and does not call a budget at risk in the first day', () => {
    expect(viewAt(APRIL + 5 * HOUR, hourly(5), 1_050_000)).toMatchObject({
      forecast: 1_072_000,
      budget: { state: 'within' },
    });
    expect(viewAt(APRIL + DAY, hourly(24), 1_050_000)).toMatchObject({
      forecast: 1_072_000,
      budget: { state: 'at-risk' },
    });
  });

  it('does not fall while the pool is out of touch, and starts the next month from nothing', () => {
    expect(viewAt(APRIL + 20 * DAY, hourly(96)).forecast).toBe(1_072_000);
    expect(viewAt(APRIL + 31 * DAY, hourly(96))).toMatchObject({
      month: '2031-05',
      used: 0,
      saved: 0,
      forecast: 74_400,
    });
  });
});
