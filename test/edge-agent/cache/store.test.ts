import { readdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { expect, it } from 'vitest';
import { InputError } from '../../../lib/runtime/errors.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { openStore } from './test-store.ts';

it('reads what was put at once, and after a restart, lazy writes too', async () => {
  const dir = await scratchFolder();
  const expected = new Map([
    ['b', Buffer.from('2')],
    ['c', Buffer.alloc(0)],
  ]);
  {
    await using store = await openStore(dir);
    for (const key of ['x/a', 'x/b', 'x0', 'x']) store.putJson(key, 1);
    await store.flushed();
    store.delete('x/a');
    store.putJson('x/b', 2);
    store.put('x/c', Buffer.alloc(0), 'lazy');
    expect(await store.entries('x/')).toEqual(expected);
    expect(await store.get('x/a')).toBeUndefined();
  }
  await using store = await openStore(dir);
  expect(await store.entries('x/')).toEqual(expected);
  expect(`${await store.get('x')}`).toBe('1');
  expect(store.damaged).toBe(false);
});

it('has no value in its files in clear, nor its key, which only the owner can read', async () => {
  const dir = await scratchFolder();
  // The second run turns the first one's log into a table.
  for (const key of ['row/a/shop/password', 'token/a']) {
    await using store = await openStore(dir);
    store.putJson(key, { data: 'open-sesame' });
  }
  const names = await readdir(join(dir, 'store'));
  const bytes = Buffer.concat(await Promise.all(names.map((name) => readFile(join(dir, 'store', name)))));
  const key = (await readFile(join(dir, 'key'), 'utf8')).trim();
  expect(['row/a/shop/password', 'token/a'].filter((name) => bytes.includes(name))).toHaveLength(2);
  expect(['open-sesame', key, Buffer.from(key, 'base64')].filter((secret) => bytes.includes(secret))).toEqual([]);
  expect((await stat(join(dir, 'key'))).mode & 0o777).toBe(0o600);
});

it('sets a damaged key aside, and says so', async () => {
  const dir = await scratchFolder();
  await writeFile(join(dir, 'key'), 'half a k');
  const warnings: string[] = [];
  await using _ = await openStore(dir, warnings);
  expect(warnings).toEqual([expect.stringContaining('key is damaged')]);
  expect(await readFile(join(dir, 'key.damaged'), 'utf8')).toBe('half a k');
});

it('refuses a newer format, and leaves it as it is', async () => {
  const dir = await scratchFolder();
  const newer = new ClassicLevel(join(dir, 'store'));
  await newer.open();
  await newer.batch().put('format', 'rockpool store, format 2 (2)').put('new', 'kept').write();
  await newer.close();
  await expect(openStore(dir)).rejects.toThrow(InputError);
  await expect(openStore(dir)).rejects.toThrow(/has format 2, from a newer agent. Run that agent, or delete/);
  await newer.open();
  expect(await newer.keys().all()).toEqual(['format', 'new']);
  await newer.close();
});

it('refuses a store that is in use', async () => {
  const dir = await scratchFolder();
  await using _ = await openStore(dir);
  await expect(openStore(dir)).rejects.toThrow('Another agent is using');
});

it('finishes a rebuild that was cut off between its two renames', async () => {
  const dir = await scratchFolder();
  {
    await using store = await openStore(dir);
    store.putJson('access/a', true);
  }
  await rename(join(dir, 'store'), join(dir, 'store.new'));
  await using store = await openStore(dir);
  expect(`${await store.get('access/a')}`).toBe('true');
});
