import { ClassicLevel } from 'classic-level';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { openLocalTable } from '../../../local/cloud/table.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

const NUMBERS = { name: 'number', schema: z.number() };

test('a query leaves no iterator open in the store, whether or not it reads to the end', async () => {
  await using table = await openLocalTable(await scratchFolder());
  for (let number = 0; number < 50; number++) await table.put(NUMBERS, `${number}`, number, undefined);
  const opened = vi.spyOn(ClassicLevel.prototype, 'attachResource');
  const closed = vi.spyOn(ClassicLevel.prototype, 'detachResource');
  onTestFinished(() => void vi.restoreAllMocks());

  expect(await table.query(NUMBERS)).toHaveLength(50);
  expect(await table.query(NUMBERS, { limit: 1 })).toHaveLength(1);
  expect(opened).toHaveBeenCalled();
  await expect.poll(() => closed.mock.calls.length).toBe(opened.mock.calls.length);
});
