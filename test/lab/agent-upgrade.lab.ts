// Machines with systemd in two pools. The operator publishes a broken agent, and then a good one.
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { readAgentPackage } from '../../lib/addons/agent-package.ts';
import { publishList } from '../../lib/operator/publishing.ts';
import { readPublishedList, readRollout, uploadAgentRelease } from '../../lib/operator/rollouts.ts';
import { agentRefOf, sealAgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import { createKey } from '../../lib/protocol/releases/keys.ts';
import type { RolloutPlan } from '../../lib/protocol/versions/plan.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import manifest from '../../package.json' with { type: 'json' };
import { CLUSTER_NAME } from './support/cloud.ts';
import { rockpool, unitProperty } from './support/console.ts';
import { containerOn, containersOn } from './support/containers.ts';
import { initKubeadm, KUBEADM_FLAGS } from './support/kubeadm.ts';
import { Lab } from './support/lab.ts';
import type { LabNode } from './support/node.ts';
import { FILES } from './support/node-files.ts';
import type { LabPool } from './support/pool.ts';
import { GREETING, readGreeting, webShop } from './support/workloads.ts';

const [JOINED, BROKEN, GOOD] = [manifest.version, '90.0.0', '90.0.1'];
const RELEASES = '/opt/rockpool/releases';
/** It passes the check before the switch, and never serves. */
const HANG = "\nif (process.argv[2] === 'agent') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);\n";

const key = createKey();
let lab: Lab;
let shop: LabPool;
let canary: LabNode;

const lineSchema = z.looseObject({ time: z.coerce.date(), msg: z.string() });
type Line = z.infer<typeof lineSchema>;

async function logOf(node: LabNode): Promise<Line[]> {
  const lines = (await node.run('cat', '/var/log/rockpool-agent.log')).match(/^\{.*\}$/gm) ?? [];
  return lines.map((line) => lineSchema.parse(JSON.parse(line)));
}

const versionOn = async (node: LabNode): Promise<string> => (await rockpool(node, ['--version'])).trim();
const stageOn = async (node: LabNode): Promise<string> => node.run('cut', '-d', ' ', '-f1', `${RELEASES}/choice`);

/** What an upgrade must leave as it is. Even a moment of NotReady would move the condition's time. */
async function undisturbed(node: LabNode) {
  const ready = `--output=jsonpath={.status.conditions[?(@.type=="Ready")]['status','lastTransitionTime']}`;
  return {
    containers: (await containersOn(node)).map(({ id }) => id).sort(),
    kubelet: await unitProperty(node, 'kubelet', 'MainPID'),
    ready: await lab.cluster.kubectl('get', 'node', node.name, ready),
  };
}

async function publish(version: string, rollout: RolloutPlan, prologue = ''): Promise<void> {
  const { operator } = lab.cloud;
  const built = await readAgentPackage(dirname(programPath('agent')), version);
  const change = (main: Buffer): Buffer => Buffer.from(main.toString().replace('\n', `\n${prologue}`));
  const files = built.files.map((file) =>
    file.path === 'main.js' ? { ...file, content: change(file.content) } : file,
  );
  const bytes = sealAgentRelease({ ...built, files }, key, 4);
  await uploadAgentRelease(operator, { content: bytes.toString('base64'), trust: key.publicKey });
  const draft = { releases: {}, agents: { stable: agentRefOf(built, bytes) }, rollout };
  await publishList(operator, await readPublishedList(operator), draft, key, { supersede: true });
}

async function setWindow(maintenanceWindow: string): Promise<void> {
  await lab.cloud.operator.patchPool({ cluster: CLUSTER_NAME, name: shop.name, settings: { maintenanceWindow } });
}

async function join(pool: LabPool): Promise<void> {
  const { operator, endpoint } = lab.cloud;
  const { token } = await operator.createToken({ cluster: CLUSTER_NAME, pool: pool.name, maxUses: pool.nodes.length });
  const flags = [
    ...[`--cloud=${endpoint.url}`, `--cloud-ca=${FILES.cloudCa}`, '--token-file=-', `--release-key=${key.publicKey}`],
    ...['--set=upgrade.trialSeconds=2', '--set=supervision.fallBackSeconds=14', '--unset=listen.extraAddresses'],
  ];
  await Promise.all(pool.nodes.map((node) => rockpool(node, ['join', ...flags, '--', ...KUBEADM_FLAGS], `${token}\n`)));
  await lab.cluster.apply(...webShop(pool));
}

beforeAll(async () => {
  const blank = { blank: true };
  lab = await Lab.start({
    name: 'agent-upgrade',
    graceSeconds: 30,
    dns: false,
    pools: {
      canary: { uplink: 'per-node', nodes: [blank] },
      shop: { uplink: 'per-node', nodes: [blank, blank, blank] },
    },
  });
  [shop, canary] = [lab.pool('shop'), lab.node('canary-1')];
  await initKubeadm(lab.cloud, lab.graceSeconds);
  await lab.cloud.operator.patchPool({ cluster: CLUSTER_NAME, name: 'canary', labels: { tier: 'canary' } });
  await Promise.all([lab.pool('canary'), shop].map(join));
  await lab.eventually('every node runs its pods', () =>
    Promise.all(
      [canary, ...shop.nodes].flatMap((node) => ['web', 'kube-proxy'].map((name) => containerOn(node, name))),
    ),
  );
});

afterAll(() => lab?.[Symbol.asyncDispose]());

test('a power cut in the trial of a broken build ends on the old version', async () => {
  await publish(BROKEN, { canary: { pools: 'tier=canary' }, soak: 0 }, HANG);
  await lab.eventually('the canary tries it', async () => expect(await stageOn(canary)).toBe('trial\n'));
  await canary.powerOff();
  await canary.powerOn();
  await lab.eventually('the old agent is back, with its pods', async () => {
    expect((await logOf(canary)).filter(({ msg }) => msg === 'serving').length).toBeGreaterThan(1);
    await containerOn(canary, 'web');
  });
  expect(await versionOn(canary)).toBe(JOINED);
});

test('the broken build is rolled back, halts its rollout, and never reaches the other pool', async () => {
  const [kubelet, web] = [await unitProperty(canary, 'kubelet', 'MainPID'), await containerOn(canary, 'web')];
  const rollout = await lab.eventually('the rollout halts', async () => {
    const rollout = await readRollout(lab.cloud.operator);
    expect(rollout?.state).toBe('halted');
    return rollout;
  });
  expect(rollout?.reason).toMatch(/canary.*it was killed/);
  expect(await canary.run('cat', '/var/log/rockpool-guard.log')).toContain('has not proved itself');
  expect([await versionOn(canary), await stageOn(canary)]).toEqual([JOINED, 'settled\n']);
  expect(await unitProperty(canary, 'kubelet', 'MainPID')).toBe(kubelet);
  expect((await containerOn(canary, 'web')).id).toBe(web.id);
  expect(await readGreeting(web)).toBe(GREETING);
  for (const node of shop.nodes) expect(await node.run('ls', RELEASES), node.name).toBe('');
});

test('a good build crosses a pool in its window, with one download, the leader last, disturbing no pod or Node', async () => {
  const leader = (await lab.status(shop))?.leader;
  const relayed = shop.nodes.findLast(({ name }) => name !== leader);
  await relayed?.uplink.cut();
  await lab.eventually('one follower is relayed', async () => {
    expect((await lab.status(shop))?.nodes).toContainEqual(expect.objectContaining({ state: 'relayed' }));
  });
  const nodes = [canary, ...shop.nodes];
  const before = await lab.eventually('every node is Ready', async () => {
    const states = await Promise.all(nodes.map(undisturbed));
    for (const { ready } of states) expect(ready).toMatch(/^True \d{4}-/);
    return states;
  });
  const inThreeDays = new Date(Date.now() + 3 * 86_400_000).toUTCString().slice(0, 3);
  await setWindow(`${inThreeDays} 02:00-04:00 UTC`);
  await publish(GOOD, {});
  await lab.eventually('the canary, which has no window, takes its turn, and the shop waits', async () => {
    expect(await stageOn(canary)).toMatch(/^(trial|probation)/);
    for (const node of shop.nodes) {
      const step = (await logOf(node)).findLast(({ phase }) => phase);
      expect(step, node.name).toMatchObject({ wanted: GOOD, reason: 'it waits for the maintenance window' });
    }
  });

  await setWindow('00:00-24:00 UTC');
  for (const node of nodes) {
    await lab.eventually(`${node.name} has passed its trial`, async () => {
      expect(await stageOn(node)).toBe('probation\n');
      expect(await logOf(node)).toContainEqual(expect.objectContaining({ phase: 'current', running: GOOD }));
    });
  }

  const logs = await Promise.all(shop.nodes.map(logOf));
  expect(logs.flat().filter(({ msg }) => msg === 'downloaded a release of the agent')).toHaveLength(1);
  const turns = logs.map((log, index) => ({
    node: shop.nodes[index]?.name,
    from: Number(log.find(({ phase }) => phase === 'trial')?.time),
    to: Number(log.find(({ phase, running }) => phase === 'current' && running === GOOD)?.time),
  }));
  turns.sort((a, b) => a.from - b.from);
  expect(turns.at(-1)?.node).toBe(leader);
  const times = turns.flatMap(({ from, to }) => [from, to]);
  expect(times.every(Number.isFinite)).toBe(true);
  expect(times, 'one at a time').toEqual(times.toSorted((a, b) => a - b));
  expect(await Promise.all(nodes.map(undisturbed))).toEqual(before);
  expect(await Promise.all(shop.nodes.map(versionOn))).toEqual([GOOD, GOOD, GOOD]);
});

test('join keeps the release, the broken one is gone from the disk, and reset removes all of it', async () => {
  expect(await rockpool(canary, ['join'])).toContain('Nothing to change');
  expect(await versionOn(canary)).toBe(GOOD);
  expect((await canary.run('ls', RELEASES)).match(/^agent-|\.agent$/gm)?.sort()).toEqual(['.agent', 'agent-']);
  await rockpool(canary, ['reset', '--yes']);
  expect(await canary.run('ls', '/opt', '/etc', '/var/lib')).not.toContain('rockpool');
});
