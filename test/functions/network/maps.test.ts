// From nodes' reports to their pools' maps, within one cluster.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { HEADS, TURNS } from '../../../functions/network/items.ts';
import { updateItem } from '../../../functions/platform/table.ts';
import { POOLS } from '../../../functions/registry/items.ts';
import { networkStatus } from '../../../lib/operator/network.ts';
import { openMap, unpackMap } from '../../../lib/protocol/network/sealed-map.ts';
import { TestPool } from '../pools/test-pool.ts';
import { keyOf, type TestCluster, TestNetwork } from './test-network.ts';

const HOUR_MS = 3_600_000;

let net: TestNetwork;
let shops: TestCluster;
let [hub, leeds, york]: TestPool[] = [];

beforeEach(async () => {
  net = await TestNetwork.start();
  shops = await net.addCluster('shops');
  hub = await net.addPool(shops, 'hub', { h1: '10.244.0.0/24' }, { publicAddresses: { h1: '203.0.113.7' } });
  leeds = await net.addPool(shops, 'leeds', { l1: '10.244.2.0/24', l2: '10.244.3.0/24', l3: '10.244.4.0/24' });
  york = await net.addPool(shops, 'york', { y1: '10.244.9.0/24' });
  await net.deliver();
});
afterEach(() => net[Symbol.asyncDispose]());

const gatewaysOfLeeds = async (): Promise<string[]> => (await net.mapOf(leeds, 'l3')).gateways.map(({ node }) => node);
const problems = async (): Promise<string[]> => (await networkStatus(net.operator, 'shops')).problems;
const rangesOf = async (pool: string): Promise<string[] | undefined> =>
  (await net.mapOf(hub, 'h1')).remotes.find((remote) => remote.pool === pool)?.ranges;

test('a pool behind NAT has a tunnel to the public pool, and reaches the others through it', async () => {
  expect(await net.mapOf(york, 'y1')).toMatchObject({
    nodes: [{ node: 'y1', address: '10.172.1.1', pods: ['10.244.9.0/24'] }],
    gateways: [{ node: 'y1', key: keyOf('shops/y1') }],
    remotes: [
      { pool: 'hub', gateways: [{ node: 'h1', publicAddress: '203.0.113.7' }] },
      { pool: 'leeds', via: 'shops/hub', gateways: [], ranges: ['10.172.0.128/25', '10.244.2.0/23', '10.244.4.0/24'] },
    ],
  });
  const { remotes } = await net.mapOf(hub, 'h1');
  expect(remotes.map(({ gateways }) => gateways.map(({ node }) => node))).toEqual([['l1', 'l2'], ['y1']]);
});

test('with no pool to carry their traffic, pools behind NAT get no route to each other, and status says so', async () => {
  await net.operator.patchPool({ cluster: 'shops', name: 'hub', settings: { network: { transit: false } } });
  await net.deliver();
  expect((await net.mapOf(york, 'y1')).remotes.map(({ pool }) => pool)).toEqual(['hub']);
  expect(await problems()).toEqual([expect.stringMatching(/^2 of the pools are behind NAT/)]);
});

test('another public pool carries the traffic once the first has been dark for a while, and then keeps it', async () => {
  const carrier = async (): Promise<string | undefined> => {
    await net.sweep();
    return (await net.mapOf(york, 'y1')).remotes.find(({ pool }) => pool === 'leeds')?.via;
  };
  await net.judge(hub, { h1: 'dark' }, HOUR_MS);
  expect(await carrier()).toBe('shops/hub');
  await net.judge(hub, { h1: 'dark' }, 1000);
  await net.sweep();
  await net.addPool(shops, 'spare', { s1: '10.244.20.0/24' }, { publicAddresses: { s1: '203.0.113.8' } });
  expect(await carrier()).toBe('shops/hub');
  await net.judge(hub, { h1: 'dark' }, HOUR_MS);
  expect(await carrier()).toBe('shops/spare');
  await net.judge(hub, { h1: 'direct' }, 0);
  expect(await carrier()).toBe('shops/spare');
});

test('a gateway is replaced once it has been dead for a while, and does not displace anyone when it returns', async () => {
  await net.judge(leeds, { l1: 'dead' }, 1000);
  await net.sweep();
  expect(await gatewaysOfLeeds()).toEqual(['l1', 'l2']);
  await net.judge(leeds, { l1: 'dead' }, HOUR_MS);
  await net.sweep();
  const { version } = await net.mapOf(leeds, 'l1');
  expect(await gatewaysOfLeeds()).toEqual(['l2', 'l3']);
  await net.judge(leeds, { l1: 'direct' }, 0);
  await net.report(leeds, 'l1', { role: 'off' });
  await net.deliver();
  expect((await net.mapOf(leeds, 'l1')).version).toBe(version);
});

test('a node that cannot set the network up gives its place to one that can', async () => {
  await net.report(leeds, 'l2', { role: 'off', problems: ['wg is not installed'] });
  await net.deliver();
  expect(await gatewaysOfLeeds()).toEqual(['l1', 'l3']);
});

test("the operator's gateways stand in the operator's order, and a name that is no member is reported", async () => {
  await net.operator.patchPool({
    cluster: 'shops',
    name: 'leeds',
    settings: { network: { gateways: ['l3', 'y1', 'l1'] } },
  });
  await net.deliver();
  expect(await gatewaysOfLeeds()).toEqual(['l3', 'l1']);
  expect(await problems()).toEqual(['pool "leeds" names "y1" as a gateway, but has no such node']);
});

test('a node becomes public only where the operator has said "auto"', async () => {
  await net.report(leeds, 'l3', { publicAddress: '198.51.100.9' });
  await net.deliver();
  expect(JSON.stringify(await net.mapOf(york, 'y1'))).not.toContain('198.51.100.9');
  await net.operator.patchPool({
    cluster: 'shops',
    name: 'leeds',
    settings: { network: { publicAddresses: { l3: 'auto' } } },
  });
  await net.deliver();
  expect((await net.mapOf(leeds, 'l1')).gateways).toMatchObject([{ node: 'l3', publicAddress: '198.51.100.9' }]);
});

test('with "auto" and no public address on a link, a node has its ExternalIP, or is told to set one', async () => {
  const network = { publicAddresses: { l3: 'auto' } };
  await net.operator.patchPool({ cluster: 'shops', name: 'leeds', settings: { network } });
  await net.deliver();
  expect(await problems()).toEqual([expect.stringMatching(/"l3" has no public address.*Set it by hand/)]);

  shops.externalIps.set('l3', '198.51.100.9');
  await net.sweep();
  expect((await net.mapOf(leeds, 'l1')).gateways).toMatchObject([{ node: 'l3', publicAddress: '198.51.100.9' }]);
});

test("a node gets neither another's range, address nor key, whatever it reports or puts on its Node", async () => {
  const before = await rangesOf('york');
  shops.nodes.set('l1', ['10.244.9.0/25']).set('l2', ['8.0.0.0/8']);
  const copied = { key: keyOf('shops/y1'), port: 1 };
  await net.report(leeds, 'l1', { endpoint: copied, node: 'y1', address: '10.172.1.1', pods: ['10.244.9.0/24'] });
  await net.deliver();
  expect(await rangesOf('york')).toEqual(before);
  expect(await rangesOf('leeds')).toEqual(['10.172.0.128/25', '10.244.4.0/24']);
  expect(await gatewaysOfLeeds()).toEqual(['l2', 'l3']);
  expect((await problems()).join('\n')).toMatch(
    /10.244.9.0\/25 .*"l1".* overlaps 10.244.9.0\/24 .*"y1".*\n.*wider than/,
  );
  // Its own pool must still not send those addresses away.
  expect((await net.mapOf(leeds, 'l1')).remotes[1]?.ranges).toEqual(['10.172.1.0/25', '10.244.9.128/25']);
});

test('a range set by hand replaces that of the Node, until it is removed', async () => {
  const set = async (y1: string[]): Promise<void> => {
    await net.operator.patchPool({ cluster: 'shops', name: 'york', settings: { network: { podRanges: { y1 } } } });
    await net.deliver();
  };
  await set(['10.250.0.0/26']);
  expect(await rangesOf('york')).toContain('10.250.0.0/26');
  await set([]);
  expect(await rangesOf('york')).toEqual(['10.172.1.0/25', '10.244.9.0/24']);
});

test('a revoked node and a removed pool leave every map, and the rest keep their addresses', async () => {
  const { nodes } = await net.mapOf(leeds, 'l2');
  await updateItem(net.platform.table, POOLS, 'shops/leeds', (pool) => ({ ...pool, members: pool.members.slice(1) }));
  await net.platform.events.put([{ type: 'NodeRevoked', detail: { cluster: 'shops', pool: 'leeds', node: 'l1' } }]);
  await net.operator.removePool({ cluster: 'shops', name: 'york', force: true, nodes: 'keep' });
  await net.deliver();
  expect((await net.mapOf(leeds, 'l2')).nodes).toEqual(nodes.slice(1));
  expect((await net.mapOf(hub, 'h1')).remotes).toMatchObject([
    { ranges: ['10.172.0.128/25', '10.244.3.0/24', '10.244.4.0/24'], gateways: [{ node: 'l2' }, { node: 'l3' }] },
  ]);
  expect(await net.ask(leeds, 'l1', { type: 'fetch' })).toMatchObject({ type: 'refusal' });
});

test('an API server that is down takes no route away', async () => {
  const before = await net.mapOf(hub, 'h1');
  shops.isDown = true;
  await net.sweep();
  expect(await net.mapOf(hub, 'h1')).toEqual(before);
  expect(await problems()).toEqual([expect.stringContaining('as they were last read')]);
});

test('only the leader is sent a change, as a step from its last map, and its pulse names the new version', async () => {
  const old = await net.sealedMapOf(leeds, 'l2');
  await leeds.report('l2', { type: 'claim' });
  net.platform.published.length = 0;
  shops.nodes.set('y1', ['10.244.10.0/24']);
  await net.sweep();
  const [step] = leeds.inbox('l2');
  expect(net.platform.published).toHaveLength(1);
  const { map } = openMap(unpackMap(step.body, old), leeds.clusterKey, { cluster: 'shops', pool: 'leeds' });
  expect(map).toEqual(await net.mapOf(leeds, 'l2'));
  net.platform.clock.offsetMs += 6000;
  expect((await leeds.report('l2', { type: 'renew' })).network).toBe(map.version);
});

test('news that comes during a pass is not lost, and a burst of it costs two passes', async () => {
  const { table } = net.platform;
  const [query, due] = [table.query.bind(table), { detail: { clusters: ['shops'] } }];
  let passes = 0;
  vi.spyOn(table, 'query').mockImplementation(async (partition, range) => {
    const items = await query(partition, range);
    if (partition.name === 'network-reports' && ++passes === 1) {
      await net.report(york, 'y1', { endpoint: { key: keyOf('new'), port: 1 } });
      await Promise.all([1, 2, 3].map(() => net.handle(due)));
    }
    return items;
  });
  await net.handle(due);
  expect(passes).toBe(2);
  expect((await net.mapOf(york, 'y1')).gateways).toMatchObject([{ key: keyOf('new') }]);
});

test('turned off everywhere, it leaves nothing to pay for; turned on again, versions still rise', async () => {
  const { version } = await net.mapOf(york, 'y1');
  const turn = (name: string, enabled: boolean) =>
    net.operator.patchPool({ cluster: 'shops', name, settings: { network: { enabled } } });
  for (const { name } of [hub, leeds, york]) await turn(name, false);
  await net.deliver();
  const { table, blobs } = net.platform;
  expect([await table.query(TURNS), await table.query(HEADS), await blobs.list('network/')]).toEqual([[], [], []]);
  expect(await net.report(york, 'y1')).toMatchObject({ type: 'refusal' });
  await turn('york', true);
  await net.sweep();
  expect((await net.mapOf(york, 'y1')).version).toBeGreaterThan(version);
});

test('a pool that has not turned it on is in no map, and its pulse says nothing of one', async () => {
  const quiet = await TestPool.register(net.platform, shops.item, 'quiet', ['q1']);
  shops.nodes.set('q1', ['10.244.5.0/24']);
  await net.sweep();
  expect((await net.mapOf(hub, 'h1')).remotes.map(({ pool }) => pool)).toEqual(['leeds', 'york']);
  expect(await quiet.report('q1', { type: 'claim' })).not.toHaveProperty('network');
});
