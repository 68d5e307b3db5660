// Two machines with systemd: one is already in the cluster, and one is new. `rockpool join` takes both into a pool.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAuthority, issue } from '../../lib/pki/certificates.ts';
import { CLOUD_ADDRESS } from '../../local/lab/network.ts';
import { CLUSTER_NAME } from './support/cloud.ts';
import { footprint, kubeletArguments, rockpool, unitProperty } from './support/console.ts';
import { containerOn, containersOn } from './support/containers.ts';
import { askDoctor } from './support/doctor.ts';
import { backendsOn } from './support/kube-proxy.ts';
import { CLUSTER_DNS, initKubeadm, joinByHand, KUBEADM_FLAGS } from './support/kubeadm.ts';
import { Lab } from './support/lab.ts';
import type { LabNode } from './support/node.ts';
import { AGENT_ADDRESS, DNS_ADDRESS, FILES } from './support/node-files.ts';
import type { LabPool } from './support/pool.ts';
import { GREETING, pod, readGreeting, webShop } from './support/workloads.ts';

const AGENT = 'rockpool-agent';
const KUBELET_CERTIFICATE = '/var/lib/kubelet/pki/kubelet-client-current.pem';
const QUICK = { watchdogSeconds: 6, fallBackSeconds: 8, returnSeconds: 4 };

let lab: Lab;
let shop: LabPool;
let veteran: LabNode;
let newcomer: LabNode;
let token: string;
let before: { veteran: string; newcomer: string; flags: string[] };

const containerIds = async (node: LabNode): Promise<string[]> => (await containersOn(node)).map(({ id }) => id);
const kubeletPid = (node: LabNode): Promise<string> => unitProperty(node, 'kubelet', 'MainPID');
const usesAgent = async (node: LabNode): Promise<boolean> =>
  (await kubeletArguments(node)).includes(`--kubeconfig=${FILES.agentKubeconfig}`);

function join(node: LabNode, ...more: string[]): Promise<string> {
  const cloud = [`--cloud=${lab.cloud.endpoint.url}`, `--cloud-ca=${FILES.cloudCa}`, '--token-file=-'];
  return rockpool(node, ['join', ...cloud, `--set=supervision=${JSON.stringify(QUICK)}`, ...more], `${token}\n`);
}

/** As when the agent has renewed the certificate for so long that the API server no longer takes kubelet's own. */
async function outliveKubeletsCertificate(node: LabNode): Promise<void> {
  const renewed = await lab.cloud.plane.nodeCredential(node.name);
  const stale = await issue(await createAuthority('the past'), { commonName: `system:node:${node.name}` });
  await node.pipe(`${renewed.cert}\n${renewed.key}`, 'sh', '-c', 'cat > /var/lib/rockpool/node-client.pem');
  await node.pipe(`${stale.cert}\n${stale.key}`, 'sh', '-c', `cat > ${KUBELET_CERTIFICATE}`);
}

async function breakProgram(node: LabNode): Promise<void> {
  await node.run('sh', '-c', 'echo "broken(" | tee /opt/rockpool/agent-*/main.js');
  await node.run('systemctl', 'kill', '--signal=KILL', AGENT);
}

/** Only a kubelet that the API server hears can start a pod. Gives the address at which that is told to find the API. */
async function startPod(node: LabNode, name: string): Promise<string> {
  await lab.cluster.apply(pod(shop, name, { on: node }));
  const container = await lab.eventually(`${name} runs on ${node.name}`, () => containerOn(node, name));
  expect(await readGreeting(container)).toBe(GREETING);
  return container.exec('sh', '-c', 'echo $KUBERNETES_SERVICE_HOST');
}

beforeAll(async () => {
  const nodes = [{ blank: true }, { blank: true }];
  lab = await Lab.start({ name: 'joining', graceSeconds: 30, pools: { shop: { uplink: 'per-node', nodes } } });
  [shop, veteran, newcomer] = [lab.pool('shop'), lab.node('shop-1'), lab.node('shop-2')];
  await initKubeadm(lab.cloud, lab.graceSeconds);
  ({ token } = await lab.cloud.operator.createToken({ cluster: CLUSTER_NAME, pool: shop.name, maxUses: 2 }));
  await lab.cluster.apply(...webShop(shop));
  await joinByHand(lab.cloud, veteran);
  await lab.eventually('the veteran runs its pods', () =>
    Promise.all(['web', 'kube-proxy'].map((name) => containerOn(veteran, name))),
  );
  const flags = await kubeletArguments(veteran);
  before = { veteran: await footprint(veteran), newcomer: await footprint(newcomer), flags };
});

afterAll(() => lab?.[Symbol.asyncDispose]());

test('join converts a running kubelet, and restarts no pod', async () => {
  const running = await containerIds(veteran);
  expect(await join(veteran)).toContain('shop-1 is in the pool shop');

  expect(await kubeletArguments(veteran)).toEqual([
    `--cluster-dns=${DNS_ADDRESS},${CLUSTER_DNS}`,
    ...before.flags,
    ...[`--kubeconfig=${FILES.agentKubeconfig}`, '--bootstrap-kubeconfig=', '--rotate-certificates=false'],
  ]);
  expect(await startPod(veteran, 'junior')).toBe(AGENT_ADDRESS);
  expect(await containerIds(veteran)).toEqual(expect.arrayContaining(running));
  const junior = await containerOn(veteran, 'junior');
  await lab.eventually("the node's DNS answers", async () => expect(await junior.resolve('each')).toHaveLength(1));

  const places = ['/etc/rockpool', '/etc/systemd', '/var/lib/rockpool', '/var/lib/rockpool-join.json', '/var/log'];
  await expect(veteran.run('grep', '-rlF', token.slice(-32), ...places)).rejects.toMatchObject({ code: 1 });
});

test('systemd finds no fault in the units, and rates the sandbox as sound', async () => {
  const verified = await veteran.run('sh', '-c', `systemd-analyze verify ${AGENT}.service rockpool-guard.service 2>&1`);
  expect(verified).toBe('');
  const path = `/etc/systemd/system/${AGENT}.service`;
  expect(await veteran.run('systemd-analyze', 'security', '--offline=true', path)).toMatch(/exposure.*: [0-2]\.\d OK/);
});

test('a second join changes nothing, and one with a new setting restarts only the agent', async () => {
  const [kubelet, agent] = [await kubeletPid(veteran), await unitProperty(veteran, AGENT, 'MainPID')];
  expect(await join(veteran)).toContain('Nothing to change');
  expect(await unitProperty(veteran, AGENT, 'MainPID')).toBe(agent);
  await rockpool(veteran, ['join', '--set=store.cacheMegabytes=128']);
  expect(await unitProperty(veteran, AGENT, 'MainPID')).not.toBe(agent);
  expect(await kubeletPid(veteran)).toBe(kubelet);
});

test('one token takes a new machine into the cluster and the pool', async () => {
  expect(await join(newcomer, '--', ...KUBEADM_FLAGS)).toContain('shop-2 is in the pool shop');
  expect(await usesAgent(newcomer)).toBe(true);
  await lab.eventually('both are in the pool, and the newcomer has a pod', async () => {
    expect((await lab.status(shop))?.nodes).toMatchObject([{ state: 'direct' }, { state: 'direct' }]);
    await containerOn(newcomer, 'web');
  });
  await lab.eventually("the newcomer's kube-proxy and DNS use the agent, however early they started", async () => {
    const { summaries } = await askDoctor(newcomer);
    expect(summaries('pass').join(), summaries('fail').join()).toMatch(/kube-proxy would get.*would answer at 169/);
  });
});

test('the watchdog replaces an agent that hangs, and kubelet is left alone', async () => {
  const [kubelet, hung] = [await kubeletPid(newcomer), await unitProperty(newcomer, AGENT, 'MainPID')];
  await newcomer.run('kill', '-STOP', hung);
  await lab.eventually('another agent serves', async () => {
    expect(await unitProperty(newcomer, AGENT, 'NRestarts')).toBe('1');
    expect(await unitProperty(newcomer, AGENT, 'ActiveState')).toBe('active');
  });
  expect(await newcomer.run('cat', '/var/log/systemd.log')).toContain('Watchdog timeout');
  expect(await kubeletPid(newcomer)).toBe(kubelet);
});

test('with a broken agent kubelet falls back to the API server, also at boot, but not while it is offline', async () => {
  const [kubelet, web] = [await kubeletPid(veteran), await containerOn(veteran, 'web')];
  await outliveKubeletsCertificate(veteran);
  await veteran.uplink.cut();
  await Promise.all([breakProgram(veteran), breakProgram(newcomer)]);
  await newcomer.powerOff();
  await newcomer.powerOn();
  await lab.eventually('the offline guard holds back', async () => {
    expect(await veteran.run('cat', '/var/log/rockpool-guard.log')).toContain('kubelet stays with it');
  });
  expect(await kubeletPid(veteran)).toBe(kubelet);
  await veteran.uplink.restore();

  await lab.eventually('the rebooted node runs its pods without the agent', async () => {
    expect(await usesAgent(newcomer)).toBe(false);
    await Promise.all(['web', 'kube-proxy', 'coredns'].map((name) => containerOn(newcomer, name)));
  });
  await lab.eventually('the other falls back too', async () => expect(await usesAgent(veteran)).toBe(false));
  expect(await startPod(veteran, 'bypasser')).not.toBe(AGENT_ADDRESS);
  await lab.eventually('its DNS has left the agent, and follows the cluster again', async () => {
    const addresses = await lab.cluster.endpoints('shop', 'each');
    expect(addresses).toContain(await (await containerOn(newcomer, 'web')).address());
    expect(await (await containerOn(veteran, 'junior')).resolve('each')).toEqual(addresses);
  });
  expect((await containerOn(veteran, 'web')).id).toBe(web.id);
});

test('join repairs the program, and kubelet returns to the agent', async () => {
  const bypasser = await containerOn(newcomer, 'web');
  for (const said of await Promise.all([veteran, newcomer].map((node) => rockpool(node, ['join'])))) {
    expect(said).toContain('copy the program');
  }
  await lab.eventually('kubelet and kube-proxy use the agent again', async () => {
    expect(await Promise.all([veteran, newcomer].map(usesAgent))).toEqual([true, true]);
    expect(await backendsOn(newcomer, 'shop/nearest')).toEqual([await bypasser.address()]);
  });
  // It started during the fallback, so it would not trust the agent.
  expect(await backendsOn(newcomer, 'default/kubernetes')).toEqual([CLOUD_ADDRESS]);
  expect(await readGreeting(bypasser)).toBe(GREETING);
});

test('reset puts a converted node back, with a valid certificate, and lists the pods to restart', async () => {
  const web = await containerOn(veteran, 'web');
  await outliveKubeletsCertificate(veteran);
  const said = await rockpool(veteran, ['reset', '--yes']);
  expect(said).toContain('kubectl delete pod -n shop junior   # API, DNS');
  expect(said).not.toContain(web.pod);

  expect(await footprint(veteran)).toBe(before.veteran);
  expect(await kubeletArguments(veteran)).toEqual(before.flags);
  expect(await startPod(veteran, 'successor')).not.toBe(AGENT_ADDRESS);
  expect((await containerOn(veteran, 'web')).id).toBe(web.id);
});

test('reset takes a machine that join brought out of the cluster again', async () => {
  await rockpool(newcomer, ['reset', '--yes']);
  expect(await containerIds(newcomer)).toEqual([]);
  expect(await footprint(newcomer)).toBe(before.newcomer);
  expect(await lab.cluster.kubectl('get', 'nodes', '--output=name')).toBe('node/shop-1\n');
  expect((await lab.status(shop))?.nodes).toEqual([]);
});
