// A shop loses its uplink and then its power, and trades on. Next door is the control: the same LAN addresses, the
// same pods and the same faults, with no agent. The depot stays up, as most of a real cluster would.
// Every interval is Kubernetes' and Rockpool's default, except that pods are evicted four times sooner.
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { PodView } from './support/cluster.ts';
import { containerOn, containersOn } from './support/containers.ts';
import { askDoctor } from './support/doctor.ts';
import { addressesOf, expectEndpoints, expectServicesWork, webServersOn } from './support/expectations.ts';
import { IMAGES } from './support/images.ts';
import { listsReadOn } from './support/kube-proxy.ts';
import { Lab } from './support/lab.ts';
import type { LabNode } from './support/node.ts';
import type { LabPool } from './support/pool.ts';
import { RequestLoop } from './support/request-loop.ts';
import { GREETING, pod, readGreeting, webShop } from './support/workloads.ts';

const API_BY_ADDRESS = '10.96.0.1';
const SPARE_IMAGE = 'docker.io/library/spare:1';

let lab: Lab;
let shop: LabPool;
let control: LabPool;
let leader: LabNode;
/** The shop's web servers, as the cloud knew them before the uplink went. */
let original: PodView[];

beforeAll(async () => {
  lab = await Lab.start({
    name: 'dark-site',
    pools: {
      shop: { uplink: 'shared', nodes: [{ mode: 'iptables' }, { mode: 'nftables' }, { streamingLists: true }] },
      control: { uplink: 'shared', nodes: [{ agent: false }, { agent: false }] },
      depot: { uplink: 'shared', nodes: [{}] },
    },
  });
  [shop, control] = [lab.pool('shop'), lab.pool('control')];
});

afterAll(() => lab?.[Symbol.asyncDispose]());

async function expectPodsReadTheApi({ nodes }: LabPool): Promise<void> {
  for (const server of await webServersOn(nodes)) {
    for (const host of [undefined, 'kubernetes.default', API_BY_ADDRESS]) {
      expect(await readGreeting(server, host), `at ${host ?? 'its environment'} on ${server.node.name}`).toBe(GREETING);
    }
  }
}

async function expectNoFailure(loop: RequestLoop): Promise<void> {
  const { answered, failures } = await loop.stop();
  expect(failures).toEqual([]);
  expect(answered).toBeGreaterThan(0);
}

async function expectNotEvicted(): Promise<void> {
  const unmoved = original.map(({ uid, node }) => ({ uid, node, evicted: false }));
  expect(await lab.cluster.pods('shop', 'web')).toMatchObject(unmoved);
}

/** A pod on shop-2 that only sleeps. */
function sleeper(name: string, container: object): object {
  const containers = [{ name, image: IMAGES.busybox, command: ['sleep', 'inf'], ...container }];
  const spec = { nodeName: 'shop-2', serviceAccountName: 'web', terminationGracePeriodSeconds: 1, containers };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace: 'shop' }, spec };
}

function ctr(...args: string[]): Promise<string> {
  return lab.node('shop-2').run('ctr', '--namespace=k8s.io', ...args);
}

async function sleepersRunning(): Promise<string[]> {
  const names = (await containersOn(lab.node('shop-2'))).flatMap(({ name }) => name ?? []);
  return names.filter((name) => ['kept', 'no-image', 'no-secret'].includes(name)).sort();
}

test('online, both sites work', async () => {
  const on = lab.node('shop-2');
  await lab.cluster.apply(...webShop(shop), ...webShop(control), pod(shop, 'a', { on }), pod(shop, 'b', { on }));
  await ctr('images', 'tag', IMAGES.busybox, SPARE_IMAGE);
  await lab.cluster.apply(
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'spare', namespace: 'shop' }, stringData: { PIN: '2468' } },
    sleeper('kept', { envFrom: [{ secretRef: { name: 'web' } }, { secretRef: { name: 'never', optional: true } }] }),
    sleeper('no-image', { image: 'spare:1' }),
    sleeper('no-secret', { envFrom: [{ secretRef: { name: 'spare' } }] }),
  );
  for (const site of [shop, control]) {
    await lab.eventually(`the Services of ${site.name} work`, () => expectServicesWork(site.nodes));
    await expectPodsReadTheApi(site);
  }
  await lab.eventually('pods a and b run', () => Promise.all([containerOn(on, 'a'), containerOn(on, 'b')]));
  original = await lab.cluster.pods('shop', 'web');
  leader = lab.node((await lab.status(shop))?.leader ?? 'the leader');
});

test('the doctor says yes on every node of the shop', async () => {
  await lab.eventually('the sleepers run', async () => expect(await sleepersRunning()).toHaveLength(3));
  for (const { code, summaries } of await Promise.all(shop.nodes.map(askDoctor))) {
    expect({ code, failed: summaries('fail'), unknown: summaries('unknown') }).toEqual({
      code: 0,
      failed: [],
      unknown: [],
    });
    expect(summaries('pass').join()).toMatch(/and the sandbox image.*kube-proxy would get.*would answer at 169/);
  }
});

test("it says no once a running pod's Secret is gone from the node, and another's image", async () => {
  await lab.cluster.kubectl('delete', 'secret', 'spare', '--namespace=shop');
  await ctr('images', 'remove', SPARE_IMAGE);
  await lab.eventually('the doctor names both', async () => {
    const { code, summaries } = await askDoctor(lab.node('shop-2'));
    expect(summaries('fail')).toEqual([
      'Pod shop/no-secret needs Secret spare, which does not exist',
      'Pod shop/no-image needs image spare:1, which is not on this node',
    ]);
    expect(code).toBe(3);
  });
  expect(await sleepersRunning()).toHaveLength(3);
});

test('the uplink goes silent, and no request in the shop fails', async () => {
  await using loop = new RequestLoop(await webServersOn(shop.nodes), 'web');
  await Promise.all([shop.uplink.blackHole(), control.uplink.blackHole()]);
  await lab.throughout(30, 'the endpoints stay', () => expectEndpoints(shop.nodes));
  await expectNoFailure(loop);
});

test("after a power cut, the shop's pods start at new addresses and find each other by name", async () => {
  await Promise.all([shop.powerOff(), control.powerOff()]);
  await Promise.all([shop.powerOn(), control.powerOn()]);

  await lab.eventually("the shop's Services work", () => expectServicesWork(shop.nodes));
  const addresses = await addressesOf(await webServersOn(shop.nodes));
  for (const { address } of original) expect(addresses).not.toContain(address);
});

test('the doctor was right: every pod has started but the two that it named, and offline it says the same', async () => {
  await lab.eventually('the other pods run', async () => {
    for (const name of ['a', 'b', 'kept']) await containerOn(lab.node('shop-2'), name);
  });
  await lab.eventually('the doctor says yes, no and yes', async () => {
    expect(await Promise.all(shop.nodes.map(askDoctor))).toMatchObject([{ code: 0 }, { code: 3 }, { code: 0 }]);
  });
  expect(await sleepersRunning()).toEqual(['kept']);
});

test('they read the API, by environment, by name and by ClusterIP', () => expectPodsReadTheApi(shop));

test('kube-proxy does that work with iptables, with nftables, and with streaming lists', async () => {
  expect(await lab.node('shop-1').run('iptables-save')).toContain('shop/web');
  expect(await lab.node('shop-2').run('nft', 'list table ip kube-proxy')).toContain('shop/web');
  const { all, streamed } = await listsReadOn(lab.node('shop-3'));
  expect(all).toBeGreaterThan(0);
  expect(streamed).toBe(all);
});

test('the control starts nothing', async () => {
  await lab.throughout(3, 'no container runs in the control', async () => {
    for (const node of control.nodes) expect(await containersOn(node)).toEqual([]);
  });
});

test.for(['the former leader', 'a follower'])(
  'when %s is powered off, its endpoints leave within 15 s',
  async (who) => {
    const [follower = leader] = shop.nodes.filter((node) => node !== leader);
    const node = who === 'a follower' ? follower : leader;
    const neighbours = shop.nodes.filter((other) => other !== node);

    await Promise.all([
      node.powerOff(),
      lab.within(15, `the endpoints of ${node.name} have left`, () => expectEndpoints(neighbours)),
    ]);
    await expectServicesWork(neighbours);

    await node.powerOn();
    await lab.eventually(`${node.name} is back in the Services`, () => expectServicesWork(shop.nodes));
  },
);

test('a silent agent alone does not make a dead node', async () => {
  await leader.killAgent();
  await lab.throughout(15, "its node's endpoints stay", () => expectEndpoints(shop.nodes));
  await leader.startAgent();
  await expectServicesWork(shop.nodes);
});

test("the doctor's two pods have still not started", async () => expect(await sleepersRunning()).toEqual(['kept']));

test('after another power cut DHCP gives every node a new address, and they find each other again', async () => {
  const before = shop.nodes.map(({ address }) => address);
  await shop.powerOff();
  await shop.powerOn({ newLease: true });
  for (const { address } of shop.nodes) expect(before).not.toContain(address);

  await lab.eventually("the shop's Services work", () => expectServicesWork(shop.nodes));
  await expectPodsReadTheApi(shop);
});

test("the cloud evicts the control's pods, and not the shop's", async () => {
  await lab.eventually("every node of the shop has been tainted for longer than a pod's toleration", async () => {
    for (const node of shop.nodes) {
      const taint = (await lab.cluster.node(node)).taints.find(({ effect }) => effect === 'NoExecute');
      expect(Date.now() - Date.parse(taint?.timeAdded ?? '')).toBeGreaterThan((lab.tolerationSeconds + 5) * 1000);
    }
  });
  await lab.eventually("the control's pods are evicted", async () => {
    const placed = (await lab.cluster.pods('control', 'web')).filter(({ node }) => node);
    expect(placed).toMatchObject(control.nodes.map(() => ({ evicted: true })));
  });
  await expectNotEvicted();
  expect((await lab.status(shop))?.nodes).toMatchObject(shop.nodes.map(() => ({ state: 'dark' })));
  for (const node of control.nodes) expect(await containersOn(node)).toEqual([]);
});

test('the uplink returns: cloud and shop agree within 30 s, and no request fails', async () => {
  // Meanwhile an operator has forced out pod a, and replaced pod b with another of the same name.
  const on = lab.node('shop-2');
  await lab.cluster.kubectl('delete', 'pod', 'a', 'b', '--namespace=shop', '--force');
  await lab.cluster.apply(pod(shop, 'b', { on }));
  const [newB] = await lab.cluster.pods('shop', 'b');
  await lab.eventually('the old pods still run', () => Promise.all([containerOn(on, 'a'), containerOn(on, 'b')]));
  const servers = await webServersOn(shop.nodes);
  const addresses = await addressesOf(servers);
  await using loop = new RequestLoop(servers, 'web');

  await shop.uplink.restore();
  await lab.within(30, 'cloud and shop agree', async () => {
    for (const node of shop.nodes) {
      expect(await lab.cluster.node(node), node.name).toEqual({ ready: true, address: node.address, taints: [] });
    }
    expect(await lab.status(shop)).toMatchObject({
      leader: expect.any(String),
      nodes: shop.nodes.map(() => ({ state: 'direct' })),
    });
    const ready = (await lab.cluster.pods('shop', 'web')).filter((view) => view.ready);
    expect(ready.map(({ address }) => address).sort(), "the cloud's pods").toEqual(addresses);
    expect(await lab.cluster.endpoints('shop', 'web'), "the cloud's endpoints").toEqual(addresses);
    await expectEndpoints(shop.nodes);
    const [b, ...old] = (await containersOn(on)).filter(({ name }) => name === 'a' || name === 'b');
    expect(
      old.map(({ name }) => name),
      'the deleted pods',
    ).toEqual([]);
    expect(await b?.exec('sh', '-c', 'echo $POD_UID'), "pod b's UID").toBe(newB?.uid);
  });

  await lab.eventually('the pods can be evicted again', async () => {
    const asBefore = original.map(({ tolerationSeconds }) => ({ tolerationSeconds }));
    expect(await lab.cluster.pods('shop', 'web')).toMatchObject(asBefore);
  });
  await lab.throughout(10, 'the endpoints stay', () => expectEndpoints(shop.nodes));
  await expectNoFailure(loop);
  await expectNotEvicted();
  await expectPodsReadTheApi(shop);
});

test('the control lacked nothing but its uplink', async () => {
  await control.uplink.restore();
  await lab.eventually("the control's Services work", () => expectServicesWork(control.nodes));
});
