// A shop's kubelets, its static pod and its DaemonSet are upgraded, while its nodes lose their uplinks and their power.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { CLUSTER_NAME } from './support/cloud.ts';
import { containerOn, containersOn } from './support/containers.ts';
import { Lab } from './support/lab.ts';
import type { LabNode } from './support/node.ts';
import { FILES } from './support/node-files.ts';
import { Registry } from './support/registry.ts';

let lab: Lab;
let registry: Registry;
let nodes: readonly LabNode[];

/** It serves its version, unless it is broken. */
function podSpec(name: string, version: string, isBroken = false): object {
  const serve = `echo $VERSION > /tmp/${isBroken ? 'elsewhere' : 'version'}; exec httpd -f -p 8080 -h /tmp`;
  const readinessProbe = { httpGet: { port: 8080, path: '/version' }, periodSeconds: 1, timeoutSeconds: 3 };
  const container = { name, image: Registry.image(version), command: ['sh', '-c', serve], readinessProbe };
  const livenessProbe = { exec: { command: ['test', '-d', '/tmp'] }, timeoutSeconds: 5 };
  return { terminationGracePeriodSeconds: 1, containers: [{ ...container, livenessProbe }] };
}

function gateway(
  version: string,
  { isBroken = false, ...settings }: { isBroken?: boolean } & Record<string, unknown> = {},
): object {
  const spec = {
    nodeSelector: {},
    minReadySeconds: 1,
    ...settings,
    template: { spec: podSpec('gateway', version, isBroken) },
  };
  return { apiVersion: 'rockpool.dev/v1', kind: 'StaticPodSet', metadata: { name: 'gateway' }, spec };
}

function till(version: string): object {
  const labels = { app: 'till' };
  return {
    ...{ apiVersion: 'apps/v1', kind: 'DaemonSet' },
    metadata: { name: 'till', namespace: 'default', annotations: { 'rockpool.dev/upgrade': 'auto' } },
    spec: {
      selector: { matchLabels: labels },
      updateStrategy: { type: 'OnDelete' },
      template: { metadata: { labels }, spec: podSpec('till', version) },
    },
  };
}

async function versionsOf(name: string, where: readonly LabNode[] = nodes): Promise<string[]> {
  return Promise.all(where.map(async (node) => (await containerOn(node, name)).fetch('http://127.0.0.1:8080/version')));
}

const idsOn = async (node: LabNode): Promise<string[]> =>
  (await containersOn(node)).map(({ name, id }) => `${name} ${id}`).sort();
const gatewaysOn = (where: readonly LabNode[]): Promise<string[]> =>
  Promise.all(where.map(async (node) => (await containerOn(node, 'gateway')).id));

function stateOf(object: 'staticpodset/gateway' | 'daemonset/till'): Promise<string> {
  return lab.cluster.kubectl(
    'get',
    object,
    '-o=jsonpath={.status.conditions[0].reason}: {.status.conditions[0].message}',
  );
}

/** Gives what it printed, and then its exit code. */
function upgrade(node: LabNode, ...args: string[]): Promise<string> {
  const command = [process.execPath, programPath('agent'), 'upgrade', '--config', FILES.agent, ...args];
  return node.run('sh', '-c', '"$@" 2>&1; echo "exit $?"', 'sh', ...command);
}

beforeAll(async () => {
  const older = { olderKubelet: true };
  const pools = { shop: { uplink: 'per-node', nodes: [older, older, older] } } as const;
  lab = await Lab.start({ name: 'workloads', graceSeconds: 12, dns: false, pools });
  ({ nodes } = lab.pool('shop'));
  registry = await Registry.start();
  for (const version of ['v1', 'v3']) registry.push(version);
  await addCluster(lab.cloud.operator, lab.cloud.plane.admin, { name: CLUSTER_NAME, enable: ['workloads'] });
  await lab.eventually('the cluster takes a StaticPodSet', () =>
    lab.cluster.apply(till('v1'), gateway('v1', { maxUnavailable: '100%' })),
  );
  await lab.eventually('both run on every node', async () => {
    expect([...(await versionsOf('till')), ...(await versionsOf('gateway'))]).toEqual(Array(6).fill('v1'));
    expect(await stateOf('staticpodset/gateway')).toMatch(/^Complete/);
  });
});

afterAll(async () => {
  registry?.[Symbol.dispose]();
  await lab?.[Symbol.asyncDispose]();
});

test('upgrading kubelet from 1.33 to 1.34 restarts no pod', async () => {
  const kubelets = async (): Promise<string> => lab.cluster.kubectl('get', 'nodes', '-o=jsonpath={..kubeletVersion}');
  expect(await kubelets()).toMatch(/^(v1\.33\S+ ?){3}$/);
  const before = await Promise.all(nodes.map(idsOn));

  await Promise.all(nodes.map((node) => node.upgradeKubelet()));
  await lab.eventually('the new kubelets have reported', async () => {
    expect(await kubelets()).toMatch(/^(v1\.34\S+ ?){3}$/);
    for (const node of nodes) expect(await lab.cluster.node(node)).toMatchObject({ ready: true });
  });
  await lab.throughout(4, 'the same containers run', async () => {
    expect(await Promise.all(nodes.map(idsOn))).toEqual(before);
  });
});

test('a static pod is upgraded, and not stopped until its new image is on the node', async () => {
  const before = await gatewaysOn(nodes);
  await lab.cluster.apply(gateway('v2', { maxUnavailable: 2 }));
  await lab.eventually('the set says that the image is missing', async () => {
    expect(await stateOf('staticpodset/gateway')).toMatch(/^Blocked: .*cannot pull registry.lab\/app:v2/);
  });
  expect(await gatewaysOn(nodes)).toEqual(before);

  registry.push('v2');
  await lab.eventually('every node runs the new one', async () => {
    expect(await stateOf('staticpodset/gateway')).toMatch(/^Complete/);
    expect(await versionsOf('gateway')).toEqual(['v2', 'v2', 'v2']);
  });
  for (const node of nodes) expect(await node.run('ls', '-A', FILES.manifests)).toBe('rockpool-gateway.yaml\n');
});

let victim: LabNode;
let others: LabNode[];

test('a bad static pod is taken back on a node that has lost its uplink and then its power', async () => {
  const before = await gatewaysOn(nodes);
  await lab.cluster.apply(gateway('v2', { isBroken: true, progressDeadlineSeconds: 25 }));
  victim = await lab.eventually('one node has the bad manifest', () =>
    Promise.any(
      nodes.map((node) => node.run('grep', 'elsewhere', `${FILES.manifests}/rockpool-gateway.yaml`).then(() => node)),
    ),
  );
  others = nodes.filter((node) => node !== victim);
  await victim.uplink.cut();
  await victim.powerOff();
  await victim.powerOn();
  await lab.cluster.apply(till('v2'));

  await lab.eventually('offline, the node has its old static pod back, and its other pods', async () => {
    expect([...(await versionsOf('gateway', [victim])), ...(await versionsOf('till', [victim]))]).toEqual(['v2', 'v1']);
    await containerOn(victim, 'kube-proxy');
    expect(await upgrade(victim)).toMatch(
      /gateway: failed\n.*the readiness probe of gateway fails \(\/version answered 404\)/,
    );
  });
  expect(before).toEqual(expect.arrayContaining(await gatewaysOn(others)));
});

test('a DaemonSet rollout finishes without that node, which follows when it returns', async () => {
  await lab.eventually('the rollout has finished on the other nodes', async () => {
    expect(await versionsOf('till', others)).toEqual(['v2', 'v2']);
    expect(await stateOf('daemonset/till')).toMatch(new RegExp(`^NodesAway: .*${victim.name}`));
  });
  expect(await versionsOf('till', [victim])).toEqual(['v1']);

  await victim.uplink.restore();
  await lab.eventually('the node has caught up', async () => {
    expect(await versionsOf('till')).toEqual(['v2', 'v2', 'v2']);
    expect(await stateOf('daemonset/till')).toMatch(/^Complete/);
  });
});

test('the bad static pod has gone no further, and the cluster says why', async () => {
  await lab.eventually('the set says where it failed', async () => {
    expect(await stateOf('staticpodset/gateway')).toMatch(
      new RegExp(`^Halted: .*taken back, on ${victim.name}: the readiness probe`),
    );
  });
  expect(await lab.cluster.kubectl('describe', 'staticpodset/gateway')).toMatch(/Warning +UpgradeHalted/);
  expect(await versionsOf('gateway')).toEqual(['v2', 'v2', 'v2']);
});

test('a static pod that needs approval waits for it, and can get it offline', async () => {
  await lab.cluster.apply(gateway('v3', { upgrade: 'approve' }));
  await lab.eventually('every node waits', async () => {
    expect(await stateOf('staticpodset/gateway')).toMatch(/^AwaitingApproval: .*shop-1, shop-2, shop-3/);
  });
  await victim.uplink.cut();
  const listed = await upgrade(victim);
  expect(listed).toContain('staticpodset/gateway: waits for approval');
  expect(listed).toContain('spec.containers[gateway].image: registry.lab/app:v2 -> registry.lab/app:v3');
  expect(listed).toMatch(/exit 3\n$/);
  expect(await versionsOf('gateway')).toEqual(['v2', 'v2', 'v2']);

  expect(await upgrade(victim, 'gateway', '--yes')).toMatch(/staticpodset\/gateway: upgraded\nexit 0\n$/);
  expect(await versionsOf('gateway', [victim, ...others])).toEqual(['v3', 'v2', 'v2']);
});
