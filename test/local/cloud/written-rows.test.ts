import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { updateItem } from '../../../functions/platform/table.ts';
import { openLocalTable } from '../../../local/cloud/table.ts';

const COUNTERS = { name: 'counter', schema: z.number() };

test('a read agrees with the store after writes that succeed, fail, overlap and delete', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-table-'));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  await using table = await openLocalTable(dir);
  // A query always goes to the store.
  const expectValue = async (value: number | undefined): Promise<void> => {
    const [stored] = await table.query(COUNTERS);
    expect(stored?.value).toBe(value);
    expect(await table.get(COUNTERS, 'a')).toEqual(stored);
  };
  const increment = () => updateItem(table, COUNTERS, 'a', (count = 0) => count + 1);

  await increment();
  await expectValue(1);
  expect(await table.put(COUNTERS, 'a', 99, undefined)).toBeUndefined();
  await expectValue(1);
  await Promise.all(Array.from({ length: 8 }, increment));
  await expectValue(9);
  const last = await increment();
  await Promise.all([table.put(COUNTERS, 'a', 11, last), table.delete(COUNTERS, 'a')]);
  await expectValue(undefined);
  for (let round = 1; round <= 20; round++) {
    // A refused write leaves nothing remembered, so the read goes to the store and races with the next write.
    const current = await increment();
    await table.put(COUNTERS, 'a', 99, undefined);
    await Promise.all([table.get(COUNTERS, 'a'), table.put(COUNTERS, 'a', 100 * round, current)]);
    await expectValue(100 * round);
  }
  await table.delete(COUNTERS, 'a');
  await expectValue(undefined);
});
