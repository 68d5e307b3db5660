// Health at the edge, with Kubernetes' own controllers and scheduler. The test plays the kubelets.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { RELAYED_TAINT } from '../../../lib/protocol/names.ts';
import { configMap, node, object, TestCluster, workload } from './test-cluster.ts';
import { aim, startManager, storeRelease } from './test-manager.ts';

let cluster: TestCluster;
let manager: ReturnType<typeof startManager>;
const nodes = [node('a1', 'a'), node('a2', 'a'), node('b1', 'b')];
const pools = ['a', 'b'].map((name) => ({ name, labels: {}, values: {} }));
const relayed = new Set<string>();

beforeAll(async () => {
  cluster = await TestCluster.start({ controllers: true, graceSeconds: 3600 });
  for (const each of nodes) await cluster.client.create('/api/v1/nodes', each);
  manager = startManager(cluster.client);
});
afterAll(async () => {
  await manager[Symbol.asyncDispose]();
  await cluster[Symbol.asyncDispose]();
});

async function relay(...names: string[]): Promise<void> {
  relayed.clear();
  for (const name of names) relayed.add(name);
  for (const each of nodes) {
    const taints = relayed.has(each.metadata.name) ? [{ key: RELAYED_TAINT, effect: 'NoSchedule' }] : [];
    await cluster.patch(each, { spec: { taints } });
  }
}

/** Starts and ends pods on every node that hears of them. The image `broken` never turns ready. */
async function playKubelets(): Promise<void> {
  for (const { metadata, spec, status } of await cluster.list('/api/v1/pods')) {
    if (!spec.nodeName || relayed.has(spec.nodeName)) continue;
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
    if (metadata.deletionTimestamp) await cluster.client.delete(path, { query: { gracePeriodSeconds: 0 } });
    else if (status.phase === 'Pending' && spec.containers[0].image !== 'broken') {
      const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() }];
      await cluster.client.patch(`${path}/status`, 'merge', { status: { phase: 'Running', conditions } });
    }
  }
}

async function release(version: string, files, fields = {}) {
  const status = await aim(cluster.client, { release: await storeRelease(cluster.client, version, files), ...fields });
  return () => playKubelets().then(status);
}

test('a DaemonSet is judged by the nodes that can be reached', async () => {
  const agent = (image: string) => {
    const manifest = workload(
      'DaemonSet',
      'agent',
      { updateStrategy: { rollingUpdate: { maxUnavailable: 3 } } },
      image,
    );
    manifest.spec.template.spec.tolerations = [{ operator: 'Exists' }];
    return { 'addons/agent/agent.yaml': manifest };
  };
  await expect.poll(await release('1.34.1', agent('app:1'))).toMatchObject({ state: 'healthy' });

  await relay('b1');
  await expect.poll(await release('1.34.2', agent('app:2'))).toMatchObject({ state: 'healthy' });
  expect(
    (await cluster.get(object('apps/v1', 'DaemonSet', 'rockpool-agent/agent'))).status.updatedNumberScheduled,
  ).toBeLessThan(3);

  const message = expect.stringContaining('2 of its pods on reachable nodes are not ready');
  await expect
    .poll(await release('1.34.3', agent('broken')))
    .toMatchObject({ addons: { agent: { state: 'progressing', healthy: '1.34.2', message } } });
});

test.each(['Deployment', 'StatefulSet'])(
  'a %s with a pod stranded on a relayed node is healthy by its others',
  async (kind) => {
    const name = kind.toLowerCase();
    const app = (replicas: number) => {
      const manifest = workload(kind, name, {
        replicas,
        ...(kind === 'StatefulSet' && { podManagementPolicy: 'Parallel' }),
      });
      const apart = { topologyKey: 'host', labelSelector: manifest.spec.selector };
      const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
      Object.assign(manifest.spec.template.spec, { tolerations: [{ operator: 'Exists' }], affinity });
      return { [`addons/${name}/app.yaml`]: manifest };
    };
    for (const each of nodes) await cluster.patch(each, { metadata: { labels: { host: each.metadata.name } } });
    await relay('b1');
    await expect.poll(await release('1.34.4', app(3))).toMatchObject({ state: 'healthy' });
    expect(
      (await cluster.get(object('apps/v1', kind, `rockpool-${name}/${name}`))).status.availableReplicas,
    ).toBeLessThan(3);
  },
);

test('a pool that is cut off neither fails a release nor proves it, until it returns', async () => {
  await relay('b1');
  const files = {
    'addons/till/addon.yaml': { perPool: { selector: '' } },
    'addons/till/till.yaml': workload('Deployment', 'till'),
    'addons/till/scanner.yaml': workload('DaemonSet', 'scanner'),
  };
  const status = await release('1.34.5', files, { pools });
  await expect.poll(status).toMatchObject({
    state: 'healthy',
    addons: { till: { state: 'healthy', message: '1 of 2 pools are healthy, and 1 offline' } },
    pools: { a: { healthy: '1.34.5' }, b: { state: 'offline', applied: '1.34.5' } },
  });
  expect((await status()).pools.b.healthy).toBeUndefined();
  await relay();
  await expect.poll(status).toMatchObject({ pools: { b: { state: 'healthy', healthy: '1.34.5' } } });
});

test('a Job that fails and deletes itself at once is reported, and not run again', async () => {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'app', image: 'broken' }] } };
  const job = object('batch/v1', 'Job', 'job', {
    spec: { template, activeDeadlineSeconds: 1, ttlSecondsAfterFinished: 0 },
  });
  const status = await release('1.34.6', { 'addons/once/job.yaml': job });
  await expect
    .poll(status)
    .toMatchObject({ state: 'failed', message: expect.stringContaining('it failed, and is gone') });
  expect(await cluster.list('/apis/batch/v1/jobs')).toEqual([]);
});

test('a Job that succeeds and deletes itself at once is not run again by a repair', async () => {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'app', image: 'app:1' }] } };
  const job = object('batch/v1', 'Job', 'job', { spec: { template, ttlSecondsAfterFinished: 0 } });
  const status = await release('1.34.7', { 'addons/seed/job.yaml': job, 'addons/seed/c.yaml': configMap('c') });
  const pods = () => cluster.list('/api/v1/namespaces/rockpool-seed/pods');
  await expect.poll(pods).toMatchObject([{ spec: { nodeName: expect.any(String) } }]);
  const [{ metadata }] = await pods();
  const pod = object('v1', 'Pod', `rockpool-seed/${metadata.name}`);
  await cluster.patch(pod, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
  await expect.poll(() => cluster.list('/apis/batch/v1/jobs')).toEqual([]);
  await expect.poll(status).toMatchObject({ state: 'healthy' });

  const passes = await manager.passes();
  await cluster.delete(configMap('rockpool-seed/c'));
  await expect.poll(() => cluster.get(configMap('rockpool-seed/c'))).toBeDefined();
  await expect.poll(manager.passes).toBeGreaterThan(passes);
  expect(await cluster.list('/apis/batch/v1/jobs')).toEqual([]);
});
