// Clusters that are connected, or may not be.
import { afterEach, beforeEach, expect, test } from 'vitest';
import { DECLARATIONS } from '../../../functions/network/items.ts';
import {
  connectClusters,
  disconnectClusters,
  networkStatus,
  setClusterRanges,
  setOverlayRange,
} from '../../../lib/operator/network.ts';
import { poolId } from '../../../lib/protocol/network/map.ts';
import { refusal } from '../operator/test-registry.ts';
import type { TestPool } from '../pools/test-pool.ts';
import { type TestCluster, TestNetwork } from './test-network.ts';

let net: TestNetwork;
let [east, west]: TestCluster[] = [];
let [hub, shop, depot]: TestPool[] = [];

beforeEach(async () => {
  net = await TestNetwork.start();
  [east, west] = [await net.addCluster('east'), await net.addCluster('west')];
  hub = await net.addPool(east, 'hub', { h1: '10.1.0.0/24' }, { publicAddresses: { h1: '203.0.113.7' } });
  shop = await net.addPool(east, 'shop', { s1: '10.1.1.0/24' });
  depot = await net.addPool(west, 'depot', { d1: '10.2.0.0/24' });
  await setClusterRanges(net.operator, 'east', { serviceRanges: ['10.96.0.0/16'] });
  await setClusterRanges(net.operator, 'west', { serviceRanges: ['10.97.0.0/16'] });
  await net.deliver();
});
afterEach(() => net[Symbol.asyncDispose]());

async function connect(one = 'east', other = 'west'): Promise<void> {
  await connectClusters(net.operator, one, other);
  await net.deliver();
}

/** By remote pool: the pool that carries its traffic, and its ranges but for the overlay's. */
async function waysOf(pool: TestPool, node: string): Promise<Record<string, string[]>> {
  const { remotes } = await net.mapOf(pool, node);
  return Object.fromEntries(
    remotes.map((remote) => [
      poolId(remote),
      [remote.via ?? 'direct', ...remote.ranges.filter((range) => !range.endsWith('/25'))],
    ]),
  );
}

test("connected clusters reach each other's pods and Services, and both ends use the same carrier", async () => {
  expect(await waysOf(depot, 'd1')).toEqual({});
  await connect();
  expect(await waysOf(depot, 'd1')).toEqual({
    'east/hub': ['direct', '10.1.0.0/24', '10.96.0.0/16'],
    'east/shop': ['east/hub', '10.1.1.0/24'],
  });
  expect(await waysOf(shop, 's1')).toEqual({
    'east/hub': ['direct', '10.1.0.0/24'],
    'west/depot': ['east/hub', '10.2.0.0/24', '10.97.0.0/16'],
  });
  expect(await connectClusters(net.operator, 'west', 'east')).toEqual({ outcome: 'unchanged' });
  const maps = [await net.mapOf(hub, 'h1'), await net.mapOf(shop, 's1'), await net.mapOf(depot, 'd1')];
  expect(new Set(maps.map(({ nodes }) => nodes[0]?.address)).size).toBe(3);
});

test('a connection is not passed on, but a cluster that both are connected to may carry their traffic', async () => {
  const yard = await net.addPool(await net.addCluster('north'), 'yard', { n1: '10.3.0.0/24' });
  await setClusterRanges(net.operator, 'north', { serviceRanges: ['10.98.0.0/16'] });
  await connect();
  await connect('east', 'north');
  expect(await waysOf(yard, 'n1')).not.toHaveProperty('west/depot');
  await connect('west', 'north');
  expect((await waysOf(yard, 'n1'))['west/depot']?.[0]).toBe('east/hub');
  expect((await waysOf(depot, 'd1'))['north/yard']?.[0]).toBe('east/hub');
});

test.each([
  [
    'pods',
    '10.1.1.128/25',
    /10.1.0.0\/23 \(the pods of cluster "east"\) overlaps 10.1.1.128\/25 \(the pods of cluster "west"\)/,
  ],
  ['Services', '10.96.4.0/24', /\(the Services of cluster "east"\) overlaps .* \(the pods of cluster "west"\)/],
  ['overlay', '10.173.0.0/24', /\(the pods of cluster "west"\) overlaps 10.172.0.0\/14 \(the fleet's overlay/],
])('a range that overlaps the %s is refused, with both owners', async (_, range, message) => {
  west.nodes.set('in-no-pool', [range]);
  await expect(connect()).rejects.toMatchObject(refusal(409, message));
  await net.sweep();
  expect(await waysOf(depot, 'd1')).toEqual({});
});

test('so is one that overlaps a cluster which the other already reaches, and a Service range that is unknown', async () => {
  (await net.addCluster('north')).nodes.set('n1', ['10.2.0.0/24']);
  await connect();
  await expect(connect('north', 'east')).rejects.toMatchObject(refusal(409, /Service range of cluster "north"/));
  await setClusterRanges(net.operator, 'north', { serviceRanges: ['10.98.0.0/16'] });
  await expect(connect('north', 'east')).rejects.toMatchObject(refusal(409, /"north".*"west".*"east" could not tell/));
  const moved = setClusterRanges(net.operator, 'west', { serviceRanges: ['10.96.0.0/12'] });
  await expect(moved).rejects.toMatchObject(refusal(409, /Services of cluster "west".*Services of cluster "east"/));
});

test('an overlap that appears later is left out and reported, and the first owner keeps its range', async () => {
  await connect();
  const before = await waysOf(hub, 'h1');
  east.nodes.set('s1', ['10.2.0.0/24']);
  for (let minute = 0; minute < 2; minute++) {
    await net.sweep();
    expect(await waysOf(hub, 'h1')).toEqual({ ...before, 'east/shop': ['direct'] });
    expect((await networkStatus(net.operator, 'east')).problems).toEqual([
      '10.2.0.0/24 (the pods of node "s1" in cluster "east") overlaps 10.2.0.0/24 (the pods of pool "west/depot"), and is left out',
    ]);
  }
});

test('disconnecting them, or removing one, takes its pools out of the maps of the other', async () => {
  await connect();
  await disconnectClusters(net.operator, 'west', 'east');
  await net.deliver();
  expect([await waysOf(depot, 'd1'), Object.keys(await waysOf(hub, 'h1'))]).toEqual([{}, ['east/shop']]);
  await connect();
  await net.operator.removeCluster('west', { force: true });
  await net.deliver();
  expect(Object.keys(await waysOf(hub, 'h1'))).toEqual(['east/shop']);
  expect([await net.platform.blobs.list('network/west/'), await net.platform.table.get(DECLARATIONS, 'west')]).toEqual([
    [],
    undefined,
  ]);
});

test('the overlay moves to a range that is private, free and large enough', async () => {
  const move = (range: string) => setOverlayRange(net.operator, range);
  await expect(move('8.8.0.0/16')).rejects.toMatchObject(refusal(400, /must lie in/));
  await expect(move('10.2.0.0/16')).rejects.toMatchObject(refusal(409, /the pods of cluster "west"/));
  await expect(move('172.24.0.0/24')).rejects.toMatchObject(refusal(409, /room for 2 pools, and 3/));
  await move('172.24.0.0/16');
  await net.deliver();
  expect((await net.mapOf(depot, 'd1')).nodes[0]?.address).toMatch(/^172\.24\./);
});
