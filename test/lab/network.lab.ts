// One network across three pools in two clusters, turned on through the operator API, under real kubelets.
//
//   cluster central   hub     hub-1 (public gateway, and both API servers)   hub-2
//   cluster shops     north   north-1 and north-3 (gateways)                 north-2    behind NAT
//                     south   south-1 (gateway)                              south-2    behind NAT
//
// Every LAN is 192.168.1.0/24, so the three workers have the same address.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { LOOPBACK_LABEL, TUNNEL_LINK, VXLAN_LINK, VXLAN_PORT } from '../../edge-agent/network/names.ts';
import { connectClusters, networkStatus, setClusterRanges } from '../../lib/operator/network.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { WIREGUARD_PORT } from '../../lib/protocol/network/map.ts';
import { CLOUD_ADDRESS, CONTROL_PLANE_ADDRESS, wanAddress } from '../../local/lab/network.ts';
import { statusOn } from './support/agent-status.ts';
import { Capture } from './support/capture.ts';
import { type Container, containerOn } from './support/containers.ts';
import { call, ECHO_PORT, echoOn, PROTOCOLS, startFlow, startStream } from './support/echo.ts';
import { Lab } from './support/lab.ts';
import type { LabNode } from './support/node.ts';
import type { LabPool } from './support/pool.ts';

/** A node with an echo pod. */
interface Party {
  readonly pool: LabPool;
  readonly node: LabNode;
  readonly pod: Container;
  readonly podAddress: string;
  readonly clusterIp: string;
}

const POOLS = ['hub', 'north', 'south'];
const NETWORKS = {
  hub: { gateways: ['hub-1'], publicAddresses: { 'hub-1': CONTROL_PLANE_ADDRESS } },
  north: { gateways: ['north-1', 'north-3'] },
  south: { gateways: ['south-1'] },
};

let lab: Lab;
let hub: Party;
let north: Party;
let south: Party;
/** In the same pool as `south`. */
let neighbour: Party;

async function startParty(pool: LabPool, name: string): Promise<Party> {
  const [node, { cluster }] = [lab.node(name), pool.cloud];
  await cluster.apply(...echoOn(node));
  const pod = await lab.eventually(`a pod runs on ${name}`, () => containerOn(node, 'echo'));
  const clusterIp = await cluster.kubectl('get', 'service', name, '--output=jsonpath={.spec.clusterIP}');
  const podAddress = await pod.address();
  await lab.eventually(`it serves on ${name}`, () => pod.exec(...call('udp', podAddress, 'ready')));
  return { pool, node, pod, podAddress, clusterIp };
}

function pairsOfWorkers(): [from: Party, to: Party][] {
  const workers = [hub, north, south];
  return workers.flatMap((from) => workers.filter((to) => to !== from).map((to): [Party, Party] => [from, to]));
}

/** Calls over TCP and UDP, requires the answers to be from `to`, and gives the address that it saw. */
async function seenBy(to: Party, address: string, from: Container | LabNode, word = 'hello'): Promise<string> {
  const calls = PROTOCOLS.map((protocol) => call(protocol, address, word));
  const [tcp = '', udp] = await Promise.all(
    calls.map((each) => ('exec' in from ? from.exec(...each) : from.run(...each))),
  );
  const source = tcp.split(' ')[2] ?? '';
  expect([tcp.trim(), udp?.trim()]).toEqual(Array(2).fill(`${to.node.name} hears ${source} say ${word}`));
  return source;
}

async function nodesOf(pool: LabPool) {
  const { pools } = await networkStatus(lab.cloud.operator, pool.cloud.name);
  return pools.find(({ name }) => name === pool.name)?.nodes ?? [];
}

async function overlayAddressOf({ pool, node }: Pick<Party, 'pool' | 'node'>): Promise<string | null | undefined> {
  return (await nodesOf(pool)).find(({ name }) => name === node.name)?.address;
}

async function isActive(gateway: LabNode): Promise<boolean> {
  return (await gateway.run('ip', 'address', 'show', 'label', LOOPBACK_LABEL)) !== '';
}

/** Waits until one of north's gateways is active, and the other has a tunnel too. It needs no cloud. */
function northGateways(): Promise<{ active: LabNode; standby: LabNode }> {
  return lab.eventually('north has a warm standby', async () => {
    const [first, second] = [lab.node('north-1'), lab.node('north-3')];
    const [active, standby] = (await isActive(first)) ? [first, second] : [second, first];
    expect([await isActive(active), await isActive(standby)]).toEqual([true, false]);
    expect(await standby.run('wg', 'show', TUNNEL_LINK, 'latest-handshakes')).toMatch(/\t[1-9]/);
    return { active, standby };
  });
}

beforeAll(async () => {
  lab = await Lab.start({
    name: 'network',
    dns: false,
    clusters: [
      { name: 'shops', podRange: '10.244.0.0/16', serviceRange: '10.96.0.0/16' },
      { name: 'central', podRange: '10.245.0.0/16', serviceRange: '10.97.0.0/16' },
    ],
    pools: {
      hub: { cluster: 'central', uplink: 'shared', nodes: [{ controlPlane: true }, {}] },
      north: { cluster: 'shops', uplink: 'shared', nodes: [{}, {}, { mode: 'nftables' }] },
      south: { cluster: 'shops', uplink: 'shared', nodes: [{ mode: 'nftables' }, { mode: 'nftables' }] },
    },
  });
  // The lab's controller-manager hands out no ranges.
  for (const { cloud, nodes } of POOLS.map((name) => lab.pool(name))) {
    const patches = nodes.map(({ name, podRange }) => [name, `--patch={"spec":{"podCIDR":"${podRange}"}}`]);
    await Promise.all(patches.map((patch) => cloud.cluster.kubectl('patch', 'node', ...patch)));
  }
  [hub, north, south, neighbour] = await Promise.all([
    startParty(lab.pool('hub'), 'hub-2'),
    startParty(lab.pool('north'), 'north-2'),
    startParty(lab.pool('south'), 'south-2'),
    startParty(lab.pool('south'), 'south-1'),
  ]);
});

afterAll(() => lab?.[Symbol.asyncDispose]());

describe('three pools in two clusters, two of them behind NAT', () => {
  it('are apart until the network is turned on', async () => {
    await lab.eventually('pods of one pool talk', () => seenBy(neighbour, neighbour.podAddress, south.pod));
    await expect(north.pod.exec(...call('tcp', south.podAddress, 'hello'))).rejects.toThrow();
    await expect(lab.cluster.kubectl('logs', 'north-2')).rejects.toThrow('no preferred addresses');
    expect(await north.node.run('ip', 'link')).not.toContain(VXLAN_LINK);
  });

  it('get their gateways once it is', async () => {
    const { operator, plane, name } = lab.cloud;
    // One cluster lets the cloud read its Service range, and the other's is set by hand.
    await addCluster(operator, plane.admin, { name, graceSeconds: lab.graceSeconds, enable: ['service-ranges'] });
    await setClusterRanges(operator, 'central', { serviceRanges: [hub.pool.cloud.serviceRange] });
    for (const [pool, network] of Object.entries(NETWORKS)) {
      const settings = { network: { enabled: true, ...network } };
      await operator.patchPool({ cluster: lab.pool(pool).cloud.name, name: pool, settings });
    }
    await connectClusters(operator, 'shops', 'central');

    await lab.eventually('every node reports its role, and no problem', async () => {
      const nodes = (await Promise.all(POOLS.map((pool) => nodesOf(lab.pool(pool))))).flat();
      expect(nodes.flatMap(({ problems }) => problems)).toEqual([]);
      const roles = nodes.map(({ name, role }) => `${name.split('-')[0]} ${role}`).sort();
      expect(roles).toEqual([...POOLS.flatMap((pool) => [`${pool} active`, `${pool} worker`]), 'north standby'].sort());
      for (const { name } of lab.clouds) expect((await networkStatus(operator, name)).problems).toEqual([]);
    });
  });

  it("carry TCP and UDP between their workers' pods, which see who is calling", async () => {
    expect(new Set([hub, north, south].map(({ node }) => node.address)).size).toBe(1);
    for (const [from, to] of pairsOfWorkers()) {
      const claim = `the pod on ${from.node.name} reaches that on ${to.node.name}`;
      expect(await lab.eventually(claim, () => seenBy(to, to.podAddress, from.pod)), claim).toBe(from.podAddress);
    }
  });

  it('carry them from pods to the ClusterIPs of either cluster', async () => {
    const replaced: string[] = [];
    for (const [from, to] of pairsOfWorkers()) {
      const claim = `the pod on ${from.node.name} reaches the Service for ${to.node.name}`;
      const seen = await lab.eventually(claim, () => seenBy(to, to.clusterIp, from.pod));
      if (seen !== from.podAddress) replaced.push(`${from.node.name} as ${seen}`);
    }
    // A cluster's Services are entered at one pool. Its gateway must see the answers of pods in any other.
    const gateways = [
      await overlayAddressOf({ pool: north.pool, node: (await northGateways()).active }),
      await overlayAddressOf(neighbour),
    ];
    expect(gateways.map((address) => [`hub-2 as ${address}`])).toContainEqual(replaced);
  });

  it("carry them from hosts to pods, which see the host's overlay address", async () => {
    for (const [from, to] of pairsOfWorkers()) {
      const claim = `${from.node.name} reaches the pod on ${to.node.name}`;
      const seen = await lab.eventually(claim, () => seenBy(to, to.podAddress, from.node));
      expect(seen, claim).toBe(await overlayAddressOf(from));
    }
  });

  it('keep traffic inside a pool out of the tunnels', async () => {
    const rule = `oifname { ${VXLAN_LINK}, ${TUNNEL_LINK} } meta l4proto { tcp, udp } th dport ${ECHO_PORT} counter`;
    const nodes = south.pool.nodes;
    const table = `table ip count { chain out { type filter hook postrouting priority 0; ${rule}; }; }`;
    await Promise.all(nodes.map((node) => node.pipe(table, 'nft', '-f', '-')));
    const counts = async (): Promise<number[]> => {
      const listings = await Promise.all(nodes.map((node) => node.run('nft', 'list table ip count')));
      return listings.map((listing) => Number(/packets (\d+)/.exec(listing)?.[1]));
    };
    for (const [from, to] of [
      [south, neighbour],
      [neighbour, south],
    ] as const) {
      for (const address of [to.podAddress, to.clusterIp]) {
        expect(await lab.eventually('a neighbour answers', () => seenBy(to, address, from.pod))).toBe(from.podAddress);
      }
    }
    expect(await counts()).toEqual([0, 0]);

    await lab.eventually('another pool answers', () => seenBy(north, north.podAddress, south.pod));
    expect(Math.min(...(await counts()))).toBeGreaterThan(0);
  });

  it('put no plaintext on the WAN', async () => {
    const [secret, control] = [randomUUID(), randomUUID()];
    await using capture = await Capture.start(lab.wan, join(lab.logs, 'wan.pcap'));
    for (const [from, to] of pairsOfWorkers()) {
      await lab.eventually('the secret is told', () => seenBy(to, to.podAddress, from.pod, secret));
    }
    // This is for no pool, so it leaves by the modem as it is. Nothing answers it.
    await lab.eventually('the capture shows what is sent in the clear', async () => {
      await expect(north.pod.exec(...call('udp', CLOUD_ADDRESS, control))).rejects.toThrow();
      expect(await capture.contains(control)).toBe(true);
    });
    await capture[Symbol.asyncDispose]();

    expect(await capture.contains(secret)).toBe(false);
    expect(await capture.packets(`ip and (net 10.0.0.0/8 or udp port ${VXLAN_PORT})`)).toEqual([]);
    // The tunnels were recorded too, coming from ports that the NATs chose.
    expect(await capture.packets(`udp dst port ${WIREGUARD_PORT} and not src port ${WIREGUARD_PORT}`)).not.toEqual([]);
  });

  it('let kubectl logs and exec reach the right one of two nodes with the same address', async () => {
    const { cluster } = lab;
    expect((await cluster.node(north.node)).address).toBe((await cluster.node(south.node)).address);
    for (const { node, podAddress } of [north, south]) {
      const log = await lab.eventually(`kubectl reads a log on ${node.name}`, () => cluster.kubectl('logs', node.name));
      expect(log).toBe(`serving on ${node.name}\n`);
      expect(await cluster.kubectl('exec', node.name, '--', 'hostname', '-i')).toBe(`${podAddress}\n`);
    }
  });

  it('lose a pool that turns the network off, and find it again when it is back on', async () => {
    const turn = (enabled: boolean): Promise<unknown> =>
      lab.cloud.operator.patchPool({ cluster: 'shops', name: 'south', settings: { network: { enabled } } });
    await turn(false);
    await lab.eventually("south's nodes have no tunnels and no overlay addresses", async () => {
      for (const node of south.pool.nodes) {
        expect(await node.run('ip', 'link')).not.toContain('rockpool');
        const addresses = await lab.cluster.kubectl('get', 'node', node.name, '--output=jsonpath={.status.addresses}');
        expect(addresses).not.toContain('ExternalIP');
      }
    });
    await turn(true);
    await lab.eventually('south is reached again', () => seenBy(south, south.podAddress, north.pod));
  });

  it('find a silent pool again, by tunnel and by broker, after its modem gets a new address', async () => {
    await south.pool.uplink.renumber(wanAddress(99));
    // No pod of the south sends first, so it is the gateway's keepalive that has to mend the tunnel.
    await lab.eventually('south is reached from outside', () => seenBy(south, south.podAddress, north.pod));
    const { seq = 0 } = (await statusOn(south.node)).replica;
    await lab.cluster.kubectl('annotate', 'service', south.node.name, 'changed=yes');
    await lab.eventually('the feed, which only the broker brings, reaches it', async () => {
      expect((await statusOn(south.node)).replica.seq).toBeGreaterThan(seq);
    });
  });
});

describe('a TCP stream from one shop to the other', () => {
  let lost: LabNode;
  let echoed: () => Promise<number>;

  async function expectStreamFlows(): Promise<void> {
    const before = await echoed();
    // A line or two may have been on its way.
    await lab.eventually('the stream flows', async () => expect(await echoed()).toBeGreaterThan(before + 2));
  }

  /** Gives the node that is now off. */
  async function surviveGateway(): Promise<LabNode> {
    const { active, standby } = await northGateways();
    await expectStreamFlows();
    await active.powerOff();
    await expectStreamFlows();
    expect(await isActive(standby)).toBe(true);
    await lab.eventually('new connections come in', () => seenBy(north, north.podAddress, hub.pod));
    return active;
  }

  it('survives a power cut of the active gateway', async () => {
    echoed = await startStream(north.pod, south.podAddress);
    lost = await surviveGateway();
    await lab.eventually('kubectl reads a log through the other gateway', () => lab.cluster.kubectl('logs', 'north-2'));
  });

  it('loses not one packet when the control planes and the cloud go, nor when every agent then restarts', async () => {
    const nodes = [hub, north, south].flatMap(({ pool }) => pool.nodes).filter((node) => node !== lost);
    const endFlow = await startFlow(north.pod, south.podAddress);
    await Promise.all(lab.clouds.flatMap(({ daemons }) => daemons.map((daemon) => daemon.kill())));
    await lab.eventually('every agent has given up on them', async () => {
      const alone = { apiServer: 'unreachable', replica: { fresh: false }, pool: { cloud: false } };
      for (const node of nodes) expect(await statusOn(node), node.name).toMatchObject(alone);
    });

    await Promise.all(nodes.map((node) => node.killAgent()));
    await Promise.all(nodes.map((node) => node.startAgent()));
    await lab.eventually('every agent has taken the network up again', async () => {
      const network = { gateway: expect.any(String), problems: [] };
      for (const node of nodes) expect(await statusOn(node), node.name).toMatchObject({ network });
    });
    await expectStreamFlows();
    const flow = await endFlow();
    expect(flow.sent).toBeGreaterThan(100);
    expect(flow.lost).toBe(0);
  });

  it('survives another power cut, by a gateway that started without them', async () => {
    await lost.powerOn();
    expect((await northGateways()).standby).toBe(lost);
    await surviveGateway();
  });
});
