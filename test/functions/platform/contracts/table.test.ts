import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { type KeyRange, type Table, updateItem } from '../../../../functions/platform/table.ts';
import { openLocalTable } from '../../../../local/cloud/table.ts';
import { openTestTable } from '../../../support/table.ts';
import { adaptersOf, openAwsPorts } from './adapters.ts';

const COUNTS = { name: 'count', schema: z.number() };
const TEXTS = { name: 'text', schema: z.string() };

async function openLocal(): Promise<{ table: Table }> {
  const table = await openLocalTable();
  onTestFinished(() => table[Symbol.asyncDispose]());
  return { table };
}

const inProcess = { name: "handler tests'", open: async () => ({ table: await openTestTable() }) };

describe.each([...adaptersOf(openLocal, openAwsPorts), inProcess])('the $name table', ({ open }) => {
  test('gives back nested values, empty ones and bytes', async () => {
    const { table } = await open();
    const schema = z.object({
      bytes: z.instanceof(Uint8Array),
      nested: z.array(z.object({ text: z.string(), list: z.array(z.string()), absent: z.string().optional() })),
    });
    const value = { bytes: Uint8Array.of(0, 255), nested: [{ text: '', list: [], absent: undefined }] };
    const written = await table.put({ name: 'mixed', schema }, 'a', value, undefined);
    expect(await table.get({ name: 'mixed', schema }, 'a')).toEqual(written);
    expect(written?.value).toEqual(value);
    expect(await table.get(COUNTS, 'a')).toBeUndefined();
  });

  test('reads an item whether it was written as JSON or as attributes', async () => {
    const { table } = await open();
    const plain = { name: 'lists', schema: z.array(z.object({ text: z.string(), absent: z.string().optional() })) };
    const asJson = { ...plain, asJson: true };
    const value = [{ text: '"é\n' }, { text: '' }];
    await table.put(plain, 'a', value, undefined);
    await table.put(asJson, 'b', value, undefined);
    for (const partition of [plain, asJson]) {
      expect((await table.query(partition)).map((item) => item.value)).toEqual([value, value]);
    }
  });

  test('fetches only the fields that a partition names', async () => {
    const { table } = await open();
    const whole = { name: 'wide', schema: z.record(z.string(), z.unknown()) };
    const written = await table.put(whole, 'a', { size: { of: 1 }, long: 'text' }, undefined);
    const narrow = { ...whole, fields: ['size', 'absent'] };
    expect(await table.query(narrow)).toEqual([{ ...written, value: { size: { of: 1 } } }]);
  });

  test('writes only over what the writer read', async () => {
    const { table } = await open();
    const first = await table.put(COUNTS, 'a', 1, undefined);
    expect(await table.put(COUNTS, 'a', 2, undefined)).toBeUndefined();
    expect(await table.put(COUNTS, 'a', 3, first)).toMatchObject({ value: 3 });
    expect(await table.put(COUNTS, 'a', 4, first)).toBeUndefined();
    expect(await table.get(COUNTS, 'a')).toMatchObject({ value: 3 });
  });

  test('lets no reader of a deleted item revive it or overwrite its successor', async () => {
    const { table } = await open();
    const deleted = await table.put(COUNTS, 'a', 1, undefined);
    await table.delete(COUNTS, 'a');
    await table.delete(COUNTS, 'a');
    expect(await table.put(COUNTS, 'a', 2, deleted)).toBeUndefined();
    expect(await table.put(COUNTS, 'a', 3, undefined)).toMatchObject({ value: 3 });
    expect(await table.put(COUNTS, 'a', 4, deleted)).toBeUndefined();
  });

  test('queries one partition in order, by prefix, after a key, backwards and up to a limit', async () => {
    const { table } = await open();
    for (const key of ['b/2', 'a/1', 'bb', 'b/1', 'c']) await table.put(COUNTS, key, 0, undefined);
    await table.put(TEXTS, 'b/0', '', undefined);
    const keys = async (range?: KeyRange): Promise<string[]> =>
      (await table.query(COUNTS, range)).map(({ key }) => key);

    expect(await keys()).toEqual(['a/1', 'b/1', 'b/2', 'bb', 'c']);
    expect(await keys({ prefix: 'b/' })).toEqual(['b/1', 'b/2']);
    expect(await keys({ after: 'b/1', limit: 2 })).toEqual(['b/2', 'bb']);
    expect(await keys({ descending: true, limit: 2 })).toEqual(['c', 'bb']);
  });

  test('queries through a last key, whether or not the keys that bound the range exist', async () => {
    const { table } = await open();
    for (const key of ['a/1', 'b/1', 'b/2', 'bb', 'c']) await table.put(COUNTS, key, 0, undefined);
    const keys = async (range: KeyRange): Promise<string[]> => (await table.query(COUNTS, range)).map(({ key }) => key);

    expect(await keys({ through: 'b/1' })).toEqual(['a/1', 'b/1']);
    expect(await keys({ after: 'b/1', through: 'bb' })).toEqual(['b/2', 'bb']);
    expect(await keys({ after: 'b/', through: 'b0' })).toEqual(['b/1', 'b/2']);
    expect(await keys({ after: 'a/1', through: 'c', limit: 1 })).toEqual(['b/1']);
    expect(await keys({ after: 'bb', through: 'bb' })).toEqual([]);
    expect(await keys({ after: 'c', through: 'a' })).toEqual([]);
  });

  test('queries past the 1 MB that fits in a page', async () => {
    const { table } = await open();
    const keys = [...'abcdefgh'];
    for (const key of keys) await table.put(TEXTS, key, key.repeat(300_000), undefined);
    expect((await table.query(TEXTS)).map(({ key }) => key)).toEqual(keys);
    expect(await table.query(TEXTS, { limit: 6 })).toHaveLength(6);
  });

  test('refuses an item of more than 400 KB', async () => {
    const { table } = await open();
    await expect(table.put(TEXTS, 'a', 'a'.repeat(410 * 1024), undefined)).rejects.toThrow(/size has exceeded/);
  });

  test('updateItem starts again when another writer comes between, and can leave an item alone', async () => {
    const { table } = await open();
    let rivals = 3;
    const contested: Table = {
      async get(partition, key) {
        const read = await table.get(partition, key);
        if (rivals-- > 0) await updateItem(table, COUNTS, key, (count = 0) => count + 10);
        return read;
      },
      put: table.put.bind(table),
      query: table.query.bind(table),
      delete: table.delete.bind(table),
    };
    const updated = await updateItem(contested, COUNTS, 'a', (count = 0) => count + 1);
    expect(updated?.value).toBe(31);
    expect(await updateItem(table, COUNTS, 'a', () => undefined)).toEqual(updated);
  });
});
