import { expect, test } from 'vitest';
import { FEEDS } from '../../../functions/feed/items.ts';
import { updateItem } from '../../../functions/platform/table.ts';
import { LEASES, NO_LEASE, STATES } from '../../../functions/pools/items.ts';
import { CLUSTERS, POOLS } from '../../../functions/registry/items.ts';
import { DEFAULT_POOL_SETTINGS } from '../../../lib/protocol/roster.ts';
import { forEachLimited } from '../../../lib/runtime/tasks.ts';
import { TestRegistry } from './test-registry.ts';

test('a member without a state is dead under a leader, and dark without one', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  const token = await registry.token(2);
  for (const node of ['node-10', 'node-2']) await registry.enrol(token, node);
  const lease = { ...NO_LEASE, epoch: 3, leader: 'node-2', expiresAt: platform.now() + 3600_000 };
  await platform.table.put(LEASES, 'shops/shop', lease, undefined);
  const nodes = ['node-2', 'stranger'].map((name) => ({ name, state: 'direct' as const, since: 0 }));
  await platform.table.put(STATES, 'shops/shop', { current: { epoch: 3, nodes } }, undefined);

  const known = { name: 'node-2', state: 'direct', since: '1970-01-01T00:00:00.000Z' };
  const unknown = { name: 'node-10', state: 'dead', since: null, reason: expect.stringContaining('vouched') };
  const usage = expect.objectContaining({ used: 0, measuredAt: null });
  expect((await operator.status()).pools).toEqual([
    { cluster: 'shops', name: 'shop', labels: {}, leader: 'node-2', epoch: 3, usage, nodes: [known, unknown] },
  ]);
  platform.clock.offsetMs = 3600_000;
  expect((await operator.status()).pools).toMatchObject([{ leader: null, nodes: [known, { state: 'dark' }] }]);
});

test('a feed shows its head, its error, and whether it is stale', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  const uid = (await operator.listClusters())[0]?.uid ?? '';
  const feed = async () => (await operator.status()).clusters[0]?.feed;
  const shift = { id: 's', watching: '', endsAt: 0, expiresAt: 0 };
  expect(await feed()).toBeUndefined();

  await updateItem(platform.table, FEEDS, uid, () => ({ shift, error: 'forbidden' }));
  expect(await feed()).toEqual({ seq: 0, confirmedAt: null, stale: true, error: 'forbidden' });
  const confirmedAt = platform.now();
  await updateItem(platform.table, FEEDS, uid, () => ({ shift, head: { seq: 7, digest: '', confirmedAt } }));
  expect(await feed()).toEqual({ seq: 7, confirmedAt: new Date(confirmedAt).toISOString(), stale: false });
  platform.clock.offsetMs = 26_000;
  expect(await feed()).toMatchObject({ stale: true });
});

test('a fleet that is read in ranges has each pool once, in order, and so has one cluster of it', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  const { table } = platform;
  const [[cluster], [pool]] = await Promise.all([table.query(CLUSTERS), table.query(POOLS)]);
  if (!cluster || !pool) throw new Error('the registry is empty');
  // "-" sorts before the slash and "0" after it, so these clusters are in another order than their pools.
  const names = ['a', 'a-b', 'a0', ...Array.from({ length: 20 }, (_, index) => `b${index}`)];
  for (const name of [...names, 'empty']) await table.put(CLUSTERS, name, { ...cluster.value, name }, undefined);
  // The last stands for a cluster that is added after the first page has named them all.
  const places = [...names, 'b1-new'].flatMap((cluster) =>
    Array.from({ length: cluster === 'a-b' ? 105 : 2 }, (_, index) => ({ cluster, name: `p${index}` })),
  );
  const keyOf = ({ cluster, name }: { cluster: string; name: string }): string => `${cluster}/${name}`;
  await forEachLimited(places, 8, (place) => table.put(POOLS, keyOf(place), { ...pool.value, ...place }, undefined));

  expect((await operator.status()).pools.map(keyOf)).toEqual([...places.map(keyOf), pool.key].sort());
  expect((await operator.status({ cluster: 'a' })).pools.map(keyOf)).toEqual(['a/p0', 'a/p1']);
});

test('1,207 pools and 41,735 nodes take a few queries, in replies that Lambda allows', async () => {
  await using registry = await TestRegistry.withPool();
  const { operator, platform } = registry;
  const { table } = platform;
  await operator.removePool({ cluster: 'shops', name: 'shop' });
  const names = Array.from({ length: 1207 }, (_, index) => `shop-${index}`);
  await forEachLimited([...names.entries()], 8, async ([index, name]) => {
    const members = Array.from({ length: index < 697 ? 35 : 34 }, (_, node) => ({
      node: `${name}.${'long'.repeat(30)}.${node}`,
      device: '0'.repeat(24),
      key: '',
    }));
    const pool = { cluster: 'shops', name, labels: {}, settings: DEFAULT_POOL_SETTINGS, members };
    await table.put(POOLS, `shops/${name}`, { ...pool, rosterVersion: 1, createdAt: 0 }, undefined);
    await table.put(LEASES, `shops/${name}`, { ...NO_LEASE, epoch: index }, undefined);
    // Leases of pools that are gone must not push others off a page.
    if (index % 9 === 0) await table.put(LEASES, `shops/${name}-gone`, NO_LEASE, undefined);
  });

  registry.calls.length = 0;
  const { clusters, pools } = await operator.status();
  expect(registry.calls.length).toBeLessThan(25);
  expect(clusters).toHaveLength(1);
  expect(pools.map(({ name }) => name)).toEqual(names.toSorted());
  expect(pools.filter(({ name, epoch }) => name !== `shop-${epoch}`)).toEqual([]);
  expect(pools.flatMap(({ nodes }) => nodes)).toHaveLength(41_735);
  expect(await operator.listPools({ cluster: 'shops' })).toHaveLength(1207);
  expect(registry.largestReply).toBeLessThan(6_000_000);
}, 180_000);
