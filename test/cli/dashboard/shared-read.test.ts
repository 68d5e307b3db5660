import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { SharedRead, SharedReads } from '../../../cli/dashboard/shared-read.ts';
import { sleep } from '../../../lib/runtime/tasks.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function counting() {
  let count = 0;
  return vi.fn(async () => ++count);
}

test('all who ask within the interval share one read, and nothing is read while nobody asks', async () => {
  const read = counting();
  const shared = new SharedRead(read, 3000);
  expect(await Promise.all([shared.get(), shared.get()])).toMatchObject([{ value: 1 }, { value: 1 }]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(await shared.get()).toEqual({ value: 1, ageMs: 1000, againInMs: 2000 });

  await vi.advanceTimersByTimeAsync(3600_000);
  expect(read).toHaveBeenCalledOnce();
  expect(await shared.get()).toEqual({ value: 2, ageMs: 0, againInMs: 3000 });
});

test('after a failure the last value comes with its age and the reason, until a read works', async () => {
  const read = counting();
  const shared = new SharedRead(read, 3000);
  await shared.get();
  read.mockRejectedValueOnce(new Error('The API is down.'));
  await vi.advanceTimersByTimeAsync(3000);
  const failed = await shared.get();
  expect(failed).toMatchObject({ value: 1, ageMs: 3000, trouble: 'The API is down.' });

  await shared.get();
  expect(read).toHaveBeenCalledTimes(2);
  await vi.advanceTimersByTimeAsync(failed.againInMs);
  expect(await shared.get()).toEqual({ value: 2, ageMs: 0, againInMs: 3000 });
});

test('a read that hangs holds up no page, is not repeated, and in time makes the value old', async () => {
  const read = counting();
  const shared = new SharedRead(read, 3000);
  await shared.get();
  read.mockReturnValue(new Promise(() => {}));
  const askAfter = async (ms: number) => {
    await vi.advanceTimersByTimeAsync(ms);
    return (await Promise.all([shared.get(), vi.advanceTimersByTimeAsync(2000)]))[0];
  };
  expect(await askAfter(3000)).toEqual({ value: 1, ageMs: 5000, againInMs: 0 });
  expect(await askAfter(5000)).toMatchObject({ value: 1, trouble: expect.stringContaining('has not answered') });
  expect(read).toHaveBeenCalledTimes(2);
});

test('a fleet that is slow to read is read less often', async () => {
  const shared = new SharedRead(() => sleep(1500), 3000);
  const [reading] = await Promise.all([shared.get(), vi.advanceTimersByTimeAsync(1500)]);
  expect(reading.againInMs).toBe(6000);
});

test('of many keys, the one that was used longest ago is forgotten', async () => {
  const read = counting();
  const reads = new SharedReads<number>(3000, 2);
  const values: unknown[] = [];
  for (const key of 'abacab') values.push((await reads.get(key, read)).value);
  expect(values).toEqual([1, 2, 1, 3, 1, 4]);
});
