import { randomBytes } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import type { Store } from '../../../edge-agent/cache/store.ts';
import { readStore } from '../../../edge-agent/doctor/store-copy.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { openStore } from '../cache/test-store.ts';

async function filesIn(path: string): Promise<Record<string, string>> {
  const names = await readdir(path);
  return Object.fromEntries(
    await Promise.all(names.map(async (name) => [name, await readFile(join(path, name), 'base64')])),
  );
}

async function fill(store: Store, mark: string): Promise<void> {
  for (let index = 0; index < 6; index++) {
    store.put(`bulk/${index}`, randomBytes(512 * 1024));
    store.putJson('mark', mark);
    await store.flushed();
  }
}

function look(dir: string, meanwhile?: () => Promise<void> | undefined) {
  return readStore(join(dir, 'store'), join(dir, 'key'), async (copy) => {
    await meanwhile?.();
    const [bulk, mark, lazy] = [await copy.entries('bulk/'), await copy.get('mark'), await copy.get('lazy')];
    return { count: bulk.size, mark: mark?.toString(), lazy, damaged: copy.damaged };
  });
}

it('changes no byte of the store, whatever is done to the copy', async () => {
  const dir = await scratchFolder();
  {
    await using store = await openStore(dir);
    await fill(store, 'first');
  }
  const before = await filesIn(join(dir, 'store'));
  expect(Object.keys(before).join()).toContain('.ldb');
  await readStore(join(dir, 'store'), join(dir, 'key'), (copy) => fill(copy, 'second'));
  expect(await filesIn(join(dir, 'store'))).toEqual(before);
});

it('sees what is on disk beside a running agent, and looks again if that rearranges its files', async () => {
  const dir = await scratchFolder();
  await using store = await openStore(dir);
  await fill(store, 'first');
  store.putJson('lazy', 1, 'lazy');
  expect(await look(dir)).toEqual({ count: 6, mark: '"first"', lazy: undefined, damaged: false });
  const interruptions = [() => fill(store, 'second')];
  expect(await look(dir, () => interruptions.pop()?.())).toMatchObject({ count: 6, mark: '"second"', damaged: false });
});
