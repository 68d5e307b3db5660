// The real updater and manager, under their shipped RBAC, in a real cluster that only dials out, through a proxy.
// The steps share that cluster and run in order. No kubelet is here: the lab runs both as pods.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { Manager } from '../../../cluster-agent/manager/manager.ts';
import { CONFIG_NAME } from '../../../cluster-agent/updater/config.ts';
import { UpdaterInstance } from '../../../cluster-agent/updater/instance.ts';
import { MEMORY, TRUST } from '../../../cluster-agent/updater/kube-cluster.ts';
import { dataSchema, readSecret } from '../../../cluster-agent/updater/settings.ts';
import {
  agentDeploymentPath,
  MANAGER_NAME,
  SYSTEM_NAMESPACE,
  UPDATER_IDENTITY_PATH,
  UPDATER_NAME,
  UPDATER_TOKEN_PATH,
} from '../../../lib/addons/updater-objects.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { listReports } from '../../../lib/operator/monitoring.ts';
import { createClusterAgentToken } from '../../../lib/operator/nodes.ts';
import { addDialOutCluster } from '../../../lib/operator/onboarding/dial-out.ts';
import { type ListDraft, publishList } from '../../../lib/operator/publishing.ts';
import { readPublishedList, readRollout, uploadRelease } from '../../../lib/operator/rollouts.ts';
import type { BundleRef } from '../../../lib/protocol/releases/bundle.ts';
import { createKey } from '../../../lib/protocol/releases/keys.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { sleep } from '../../../lib/runtime/tasks.ts';
import { Teardown } from '../../../local/fleet/teardown.ts';
import { testBundle } from '../../support/releases.ts';
import { inBackground, type RealFleet, startRealFleet } from './real-fleet.ts';

const SYSTEM = `/api/v1/namespaces/${SYSTEM_NAMESPACE}`;
const IMAGE = 'rockpool:1';
const key = createKey();
const log = createLogger('silent');
const teardown = new Teardown();
const audit = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'audit' } };
const AUDIT_PATH = '/apis/rbac.authorization.k8s.io/v1/clusterroles/audit';

let fleet: RealFleet;
let admin: KubeClient;
let updater: { instance: UpdaterInstance; registry: Registry; startedFile: string; stop(): Promise<unknown> };

const apply = (path: string, manifest: object) =>
  admin.patch(path, 'apply', manifest, { query: { fieldManager: 'test', force: true } });

/** A release settles in 1.5 s, and another minor in 6 s. */
const configure = (data: object = {}) =>
  apply(`${SYSTEM}/configmaps/${CONFIG_NAME}`, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: CONFIG_NAME },
    data: { healthTimeout: '30s', ...data },
  });

async function release(version: string): Promise<BundleRef> {
  const { bytes, ref } = await testBundle(key, version, {
    'release.yaml': { version, manager: { image: `manager:${version}` } },
    'addons/hello/hello.yaml': { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'hello' }, data: { version } },
  });
  await uploadRelease(fleet.operator, { content: bytes.toString('base64'), trust: key.publicKey });
  return ref;
}

async function publish(draft: ListDraft): Promise<number> {
  const published = await readPublishedList(fleet.operator);
  const whole = { updater: { image: IMAGE }, ...draft };
  return (await publishList(fleet.operator, published, whole, key, { supersede: true })).list.sequence;
}

const reported = (report: object) =>
  expect.poll(async () => (await listReports(fleet.operator))[0]?.report).toMatchObject(report);

async function runningRelease(): Promise<string | undefined> {
  const query = { fieldSelector: 'metadata.name=hello' };
  return (await admin.list('/api/v1/configmaps', dataSchema, { query }))[0]?.version;
}

async function expectHealthyOn(version: string): Promise<void> {
  await reported({ running: version, outcome: { release: version, state: 'healthy' } });
  expect(await runningRelease()).toBe(version);
  const deployment = await admin.get(agentDeploymentPath('manager'), z.unknown());
  expect(deployment).toHaveProperty('spec.template.spec.containers.0.image', `manager:${version}`);
}

/** Does the part of the Deployment controller and of a kubelet, for the manager that runs in this process. */
async function markManagerReady(signal: AbortSignal): Promise<void> {
  const path = agentDeploymentPath('manager');
  const mark = async (): Promise<void> => {
    const { metadata } = await admin.get(path, z.object({ metadata: z.object({ generation: z.number() }) }));
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await admin.patch(`${path}/status`, 'merge', { status: { observedGeneration: metadata.generation, ...counts } });
  };
  // There is no Deployment at first, and no API server during the upgrade.
  while (!signal.aborted) await Promise.all([mark().catch(() => {}), sleep(250, signal)]);
}

async function startUpdater(pod: string, image: string): Promise<typeof updater> {
  const spec = { serviceAccountName: UPDATER_NAME, containers: [{ name: 'updater', image }] };
  await admin.create(`${SYSTEM}/pods`, { metadata: { name: pod }, spec });
  const [client, versionClient] = [await fleet.clientAs(UPDATER_NAME), await fleet.clientAs(UPDATER_NAME)];
  const [registry, startedFile] = [new Registry(), join(fleet.cloudDir, `${pod}.started`)];
  const own = { identity: pod, version: '0.1.0', startedFile, registry, log, lookMs: 100 };
  const instance = new UpdaterInstance({ client, versionClient, ...own });
  const stop = inBackground((signal) => instance.run(signal));
  teardown.defer(stop);
  return { instance, registry, startedFile, stop };
}

let stable: Record<string, BundleRef>;
let candidate: Record<string, BundleRef>;

beforeAll(async () => {
  fleet = await startRealFleet(teardown);
  admin = KubeClient.connect(fleet.admin, 'test');
  teardown.defer(() => admin[Symbol.dispose]());
  stable = { '1.33': await release('1.33.0'), '1.34': await release('1.34.0') };
  await publish({ releases: { stable }, common: [audit] });

  const { objects } = await addDialOutCluster(fleet.operator, { name: 'ship', proxy: fleet.proxy.url });
  for (const { path, manifest } of objects) await apply(path, manifest);
  await configure();
  const manager = { client: await fleet.clientAs(MANAGER_NAME), identity: 'manager', version: '0.1.0', log };
  // After a slow upgrade, its watches may take longer to come back than a release has here.
  const unwatched = { registry: new Registry(), resyncMs: 5000 };
  teardown.defer(inBackground((signal) => new Manager({ ...manager, ...unwatched }).run(signal)));
  teardown.defer(inBackground(markManagerReady));
  updater = await startUpdater('first', IMAGE);
});

afterAll(() => teardown[Symbol.asyncDispose]());

test('it enrols through the proxy, and installs the release for Kubernetes 1.33 and the common manifests', async () => {
  await expectHealthyOn('1.33.0');
  await reported({
    kubernetes: expect.stringMatching(/^v1\.33\./),
    updater: '0.1.0',
    manager: '0.1.0',
    addons: [{ name: 'hello', desired: '1.33.0', applied: '1.33.0', healthy: '1.33.0' }],
  });
  await expect.poll(() => admin.find(AUDIT_PATH, z.object({}))).toBeDefined();
  // HTTPS and MQTT.
  expect(fleet.proxy.ports.size).toBe(2);
  expect([updater.instance.isReady(), existsSync(updater.startedFile)]).toEqual([true, true]);
  const metrics = await updater.registry.metrics();
  expect(metrics).toContain('rockpool_updater_release{desired="1.33.0",running="1.33.0",state="healthy"} 1');
  expect(metrics).toContain('rockpool_updater_connected 1');
});

test('upgrading the cluster to 1.34 moves it to the other line, unattended', async () => {
  await expect.poll(async () => (await readRollout(fleet.operator))?.state).toBe('complete');
  await fleet.upgrade();
  await expectHealthyOn('1.34.0');
  await reported({ kubernetes: expect.stringMatching(/^v1\.34\./), sequence: 1 });
});

test('a paused cluster stays as it is', async () => {
  await configure({ paused: 'true' });
  await reported({ paused: true });
  stable = { ...stable, '1.34': await release('1.34.1') };
  candidate = { '1.34': await release('1.34.2-rc.1') };
  const sequence = await publish({ releases: { stable, candidate } });
  await reported({ sequence, outcome: { release: '1.34.0' } });
  await expect.poll(async () => (await readRollout(fleet.operator))?.state).toBe('complete');
  await expectHealthyOn('1.34.0');
  expect(await admin.find(AUDIT_PATH, z.object({}))).toBeDefined();
});

test('on the pre-release channel it gets the candidate, and drops what the list has dropped', async () => {
  await configure({ channel: 'candidate' });
  await expectHealthyOn('1.34.2-rc.1');
  await expect.poll(() => admin.find(AUDIT_PATH, z.object({}))).toBeUndefined();
});

test('a bad config is reported, and changes nothing', async () => {
  await configure({ channel: 'stable', paused: 'soon' });
  await reported({ problem: expect.stringContaining('paused: write "true" or "false"'), channel: 'candidate' });
  await expectHealthyOn('1.34.2-rc.1');
});

test("it follows the list's image, and its successor stands by and then carries on from the stored state", async () => {
  const image = 'rockpool:2';
  await configure({ channel: 'candidate', healthTimeout: '10m' });
  await expect.poll(() => MEMORY.read(admin)).toMatchObject({ config: { healthTimeoutMs: 600_000 } });
  await publish({ releases: { stable, candidate }, updater: { image } });
  const deployment = () => admin.get(agentDeploymentPath('updater'), z.unknown());
  await expect.poll(deployment).toHaveProperty('spec.template.spec.containers.0.image', image);

  const successor = await startUpdater('second', image);
  await expect.poll(() => existsSync(successor.startedFile)).toBe(true);
  expect(await successor.registry.metrics()).not.toContain('rockpool_updater_info{');
  await updater.stop();
  await expect.poll(async () => (await MEMORY.read(admin))?.succession).toEqual({});
  await configure();
  await expectHealthyOn('1.34.1');
});

test('an updater that has lost its identity enrols again with a new token', async () => {
  const deviceNow = async () => (await readSecret(admin, UPDATER_IDENTITY_PATH, new AbortController().signal)).device;
  const before = await deviceNow();
  await admin.delete(UPDATER_IDENTITY_PATH);
  const { token } = await createClusterAgentToken(fleet.operator, 'ship');
  await admin.patch(UPDATER_TOKEN_PATH, 'merge', { stringData: { token } });
  await expect.poll(async () => [before, undefined].includes(await deviceNow())).toBe(false);
  await configure({ pinned: '1.34.1' });
  await reported({ pinned: '1.34.1' });
});

test('its own account can reach nothing outside its namespace', async () => {
  const client = await fleet.clientAs(UPDATER_NAME);
  expect(await TRUST.read(client)).toMatchObject({ pinned: [key.publicKey] });
  await expect(client.list('/api/v1/namespaces/default/secrets', z.unknown())).rejects.toMatchObject({ code: 403 });
});
