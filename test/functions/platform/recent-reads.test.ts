import { expect, test } from 'vitest';
import { RecentReads } from '../../../functions/platform/recent-reads.ts';

test('a read is shared by its key until it is too old, counted from when it began', async () => {
  let [now, reads] = [0, 0];
  const recent = new RecentReads<number>({ now: () => now });
  const read = async () => {
    now += 400;
    return ++reads;
  };
  expect([await recent.get('a', 1000, read), await recent.get('b', 1000, read)]).toEqual([1, 2]);
  expect(await recent.get('a', 1000, read)).toBe(1);
  now = 1000;
  expect(await recent.get('a', 1000, read)).toBe(3);
});

test('a failed read is not remembered', async () => {
  const recent = new RecentReads<string>({ now: () => 0 });
  await expect(recent.get('a', 1000, () => Promise.reject(new Error('throttled')))).rejects.toThrow('throttled');
  expect(await recent.get('a', 1000, async () => 'read')).toBe('read');
});
