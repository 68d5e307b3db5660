import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { holdingId, type Question } from '../../../edge-agent/cache/holding.ts';
import { Holdings } from '../../../edge-agent/cache/holdings.ts';
import type { Store } from '../../../edge-agent/cache/store.ts';
import type { KubeObject } from '../../../lib/kube/object.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { listOf, objectOf, rowsOf } from './story.ts';
import { openStore } from './test-store.ts';

const PODS = listOf('pods');

function load(store: Store, limitBytes = 2 ** 20): Promise<Holdings> {
  return Holdings.load(store, limitBytes, () => 0);
}

function keep(
  holdings: Holdings,
  owner: string,
  question: Question,
  version: number,
  ...objects: KubeObject[]
): Promise<void> {
  const facts = { owner, question, form: 'object', version: `${version}` } as const;
  return holdings.keep(
    holdingId(owner, question, 'object'),
    facts,
    rowsOf(objects),
    (held) => Number(held.version) <= version,
  );
}

async function rows(holdings: Holdings, owner = 'kubelet', question = PODS): Promise<unknown> {
  return (await holdings.read(holdingId(owner, question, 'object')))?.rows;
}

async function bytesOnDisk(dir: string): Promise<number[]> {
  const names = await readdir(join(dir, 'store'));
  return Promise.all(names.map(async (name) => (await stat(join(dir, 'store', name))).size));
}

it.each(['before', 'after'])(
  'has after a restart an event that came just %s a list that was being stored',
  async (when) => {
    const dir = await scratchFolder();
    {
      await using store = await openStore(dir);
      const holdings = await load(store);
      await keep(holdings, 'kubelet', PODS, 2, objectOf('a', 1));
      const steps = [
        () => holdings.follow('kubelet', PODS, 'object', '2', { type: 'MODIFIED', object: objectOf('a', 4) }),
        () => keep(holdings, 'kubelet', PODS, 3, objectOf('a', 1)),
      ];
      await Promise.all((when === 'before' ? steps : steps.toReversed()).map((step) => step()));
    }
    await using store = await openStore(dir);
    expect(await rows(await load(store))).toEqual(rowsOf([objectOf('a', 4)]));
  },
);

it('applies no event across a gap, nor one that it has had', async () => {
  await using store = await openStore(await scratchFolder());
  const holdings = await load(store);
  await keep(holdings, 'kubelet', PODS, 5, objectOf('a', 5));
  await holdings.follow('kubelet', PODS, 'object', '7', { type: 'ADDED', object: objectOf('b', 8) });
  await holdings.follow('kubelet', PODS, 'object', '2', { type: 'DELETED', object: objectOf('a', 3) });
  expect(await rows(holdings)).toEqual(rowsOf([objectOf('a', 5)]));
  expect(holdings.find()[0]?.meta.version).toBe('5');
});

it('forgets an answer that was still on its way when the right to it was withdrawn', async () => {
  await using store = await openStore(await scratchFolder());
  const holdings = await load(store);
  await Promise.all([
    keep(holdings, 'till', PODS, 1, objectOf('a', 1)),
    holdings.forget([holdingId('till', PODS, 'object')]),
  ]);
  expect(await rows(holdings, 'till')).toBeUndefined();
});

it('forgets the get of an object that has left a list', async () => {
  await using store = await openStore(await scratchFolder());
  const holdings = await load(store);
  const get = { ...PODS, verb: 'get', namespace: 'shop', name: 'a' } as const;
  for (const question of [get, PODS]) await keep(holdings, 'kubelet', question, 1, objectOf('a', 1));
  await holdings.follow('kubelet', PODS, 'object', '1', { type: 'DELETED', object: objectOf('a', 2) });
  expect([await rows(holdings, 'kubelet', get), await rows(holdings)]).toEqual([undefined, new Map()]);
});

it("stays within its limit, on disk too, and kubelet's answers go last", async () => {
  await using store = await openStore(await scratchFolder());
  const holdings = await load(store, 35_000);
  const add = async (owner: string, app: string): Promise<unknown> => {
    await keep(holdings, owner, listOf('pods', app), 1, objectOf('a', 1, 'x'.repeat(10_000)));
    expect(holdings.bytes).toBeLessThanOrEqual(35_000);
    return holdings
      .find()
      .map(({ meta }) => meta.question.labelSelector)
      .join();
  };
  await add('kubelet', 'k1');
  for (const app of ['t1', 't2', 't1']) await add('till', app);
  expect(await add('till', 't3')).toBe('t3,t1,k1');
  for (const app of ['k2', 'k3']) await add('kubelet', app);
  expect(await add('till', 't4')).toBe('k3,k2,k1');
  expect(await add('kubelet', 'k4')).toBe('k4,k3,k2');
  await store.flushed();
  expect(await store.keys('row/')).toHaveLength(3);
});

it('writes nothing for unchanged answers, bookmarks or Leases, and yet has them after a clean stop', async () => {
  const dir = await scratchFolder();
  const leases = { ...PODS, resource: { group: 'coordination.k8s.io', version: 'v1', plural: 'leases' } };
  {
    await using store = await openStore(dir);
    const holdings = await load(store);
    await keep(holdings, 'kubelet', PODS, 1, objectOf('a', 1));
    await holdings.flushed();
    const before = await bytesOnDisk(dir);
    for (let version = 2; version < 20; version += 2) {
      await keep(holdings, 'kubelet', PODS, version, objectOf('a', 1));
      await holdings.follow('kubelet', PODS, 'object', `${version}`, {
        type: 'BOOKMARK',
        object: objectOf('', version + 1),
      });
      await keep(holdings, 'kubelet', leases, version, objectOf('a', version));
      await holdings.forget([holdingId('kubelet', PODS, 'refusal')]);
      await holdings.flushed();
    }
    expect(await bytesOnDisk(dir)).toEqual(before);
  }
  await using store = await openStore(dir);
  expect((await load(store)).find().map(({ meta }) => meta.version)).toEqual(['18', '19']);
});

it('serves no list that lacks a row, and collects rows that have no label', async () => {
  await using store = await openStore(await scratchFolder());
  const holdings = await load(store);
  await keep(holdings, 'kubelet', PODS, 2, objectOf('a', 1), objectOf('b', 2));
  store.delete(`row/${holdingId('kubelet', PODS, 'object')}/shop/a`);
  store.putJson('row/stray/shop/a', {});
  await store.flushed();
  await holdings.removeStrays();
  expect(await rows(holdings)).toBeUndefined();
  expect(store.damaged).toBe(true);
  expect(await store.entries('row/')).toEqual(new Map());
});
