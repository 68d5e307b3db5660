// Eviction against a real API server and controller-manager, with no more access than a fleet is given.
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import type { Annotations } from '../../../functions/eviction/binding.ts';
import { reconcileHolds } from '../../../functions/eviction/holds.ts';
import { type Pod, podSchema } from '../../../functions/eviction/tolerations.ts';
import { type Node, nodeSchema } from '../../../functions/pools/node-marks.ts';
import { removePool } from '../../../functions/registry/remove-pool.ts';
import { KubeClient, type KubeConnection } from '../../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../../lib/kube/resources.ts';
import { accessObjects, TOKEN_SECRET_PATH } from '../../../lib/operator/onboarding/access-objects.ts';
import {
  BOUND_ANNOTATION,
  HELD_ANNOTATION,
  HOLDING_ANNOTATION,
  OPENYURT_POOL_LABEL,
} from '../../../lib/protocol/names.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { Scope, sleep } from '../../../lib/runtime/tasks.ts';
import { startTestControlPlane } from '../../support/control-plane.ts';
import { createTestPlatform } from '../../support/platform.ts';
import { registerCluster, TestPool } from '../pools/test-pool.ts';
import { NOT_READY, tolerating, UNREACHABLE } from './pods.ts';

const GRACE_SECONDS = 8;
const PODS = '/api/v1/namespaces/default/pods';
const TOLERATIONS = [tolerating(NOT_READY, 7), tolerating(UNREACHABLE, 6), tolerating('maintenance', 5)];

function leaseOfNow(): object {
  return { leaseDurationSeconds: GRACE_SECONDS, renewTime: new Date().toISOString().replace('Z', '000Z') };
}

/** Nodes and pods as the API server sees them, with nothing running behind them. */
class Site {
  readonly #alive = new Set<string>();

  constructor(private readonly admin: KubeClient) {}

  async addNode(name: string, annotations: Annotations = {}): Promise<void> {
    await this.admin.create(NODES_PATH, { metadata: { name, annotations } });
    await this.admin.create(NODE_LEASES_PATH, { metadata: { name }, spec: leaseOfNow() });
    await this.powerOn(name);
  }

  async powerOn(name: string): Promise<void> {
    this.#alive.add(name);
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
    await this.admin.patch(`${NODES_PATH}/${name}/status`, 'merge', { status: { conditions } });
  }

  powerOff(...names: string[]): void {
    for (const name of names) this.#alive.delete(name);
  }

  async renewLeases(): Promise<void> {
    const spec = leaseOfNow();
    await Promise.all(
      [...this.#alive].map((name) => this.admin.patch(`${NODE_LEASES_PATH}/${name}`, 'merge', { spec })),
    );
  }

  async addPod(name: string, nodeName: string, annotations: Annotations = {}): Promise<void> {
    const spec = { nodeName, tolerations: TOLERATIONS, containers: [{ name: 'app', image: 'app' }] };
    await this.admin.create(PODS, { metadata: { name, annotations }, spec });
  }

  node(name: string): Promise<Node> {
    return this.admin.get(`${NODES_PATH}/${name}`, nodeSchema);
  }

  pod(name: string): Promise<Pod> {
    return this.admin.get(`${PODS}/${name}`, podSchema);
  }

  async isTainted(name: string): Promise<boolean> {
    return (await this.node(name)).spec.taints.some(({ effect }) => effect === 'NoExecute');
  }

  /** With no kubelet to finish the job, an evicted pod stays as one that is being deleted. */
  async evicted(): Promise<string[]> {
    const pods = await this.admin.list(PODS, podSchema);
    return pods.filter(({ metadata }) => metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
  }
}

async function installAccess(admin: KubeClient, { server, ca }: KubeConnection): Promise<KubeConnection> {
  for (const { path, manifest } of accessObjects([])) {
    await admin.patch(path, 'apply', manifest, { query: { fieldManager: 'test' } });
  }
  const token = () => admin.get(TOKEN_SECRET_PATH, z.object({ data: z.object({ token: z.base64() }) }));
  await expect.poll(token).toBeDefined();
  return { server, ca, token: atob((await token()).data.token) };
}

/** Stops, and reports any failure, when it is disposed of. */
function repeat(work: () => Promise<unknown>): AsyncDisposable {
  const scope = new Scope();
  const running = (async () => {
    for (; !scope.signal.aborted; await sleep(1000, scope.signal)) await work();
  })();
  running.catch(() => scope.abort());
  return {
    [Symbol.asyncDispose]: () => {
      scope.abort();
      return running;
    },
  };
}

test("a dark pool's pods and bound pods stay, where others are evicted", async () => {
  const plane = await startTestControlPlane({ controllers: true, graceSeconds: GRACE_SECONDS });
  onTestFinished(() => plane[Symbol.asyncDispose]());
  await using platform = await createTestPlatform();
  using admin = KubeClient.connect(plane.admin, 'kubelet');
  const access = await installAccess(admin, plane.admin);
  const site = new Site(admin);
  await using _kubelets = repeat(() => site.renewLeases());

  // Kubernetes stops evicting when most nodes are down, so most stay up.
  const healthy = ['up-1', 'up-2', 'up-3', 'up-4', 'up-5', 'up-6'];
  for (const name of [...healthy, 'dark', 'control', 'brief', 'dead']) await site.addNode(name);
  await site.addNode('autonomous', { 'node.beta.openyurt.io/autonomy': 'true' });
  for (const name of ['up-1', 'dark', 'control', 'brief', 'dead', 'autonomous']) await site.addPod(name, name);
  await site.addPod('bound', 'dead', { [BOUND_ANNOTATION]: 'true' });
  const untouched = await site.pod('up-1');

  const cluster = await registerCluster(platform, access, { graceSeconds: GRACE_SECONDS });
  const shop = await TestPool.register(platform, cluster, 'shop', ['dark']);
  const depot = await TestPool.register(platform, cluster, 'depot', [...healthy, 'dead', 'autonomous']);
  await TestPool.register(platform, cluster, 'control', ['control'], { keepPodsWhileDark: '0' });
  await TestPool.register(platform, cluster, 'brief', ['brief'], { keepPodsWhileDark: '5s' });
  {
    await using _sweeps = repeat(() => shop.sweep());
    await expect.poll(() => shop.states()).toEqual({ dark: 'direct' });
    await expect.poll(async () => (await site.node('dark')).metadata.labels[OPENYURT_POOL_LABEL]).toBe('shop');

    const failing = ['dark', 'control', 'brief', 'dead', 'autonomous'];
    site.powerOff(...failing);
    for (const name of failing) await expect.poll(() => site.isTainted(name)).toBe(true);
    // This one's time starts last, so once it is evicted every other pod has outlived its own limit.
    await site.addPod('late', 'dark');
    await site.addPod('late-control', 'control');
    await expect.poll(() => site.evicted()).toEqual(['brief', 'control', 'dead', 'late-control']);
    expect(await depot.states()).toMatchObject({ dead: 'dead', autonomous: 'dead' });
    const held = [tolerating(NOT_READY), tolerating(UNREACHABLE), tolerating('maintenance', 5)];
    for (const name of ['dark', 'late', 'bound', 'autonomous']) {
      expect((await site.pod(name)).spec.tolerations).toEqual(held);
    }

    await site.powerOn('dark');
    await expect
      .poll(async () => (await site.node('dark')).metadata.annotations)
      .not.toHaveProperty([HOLDING_ANNOTATION]);
    for (const name of ['dark', 'late']) {
      const { metadata, spec } = await site.pod(name);
      expect([metadata.deletionTimestamp, metadata.annotations, spec.tolerations]).toEqual([
        undefined,
        {},
        TOLERATIONS,
      ]);
    }
    expect(await site.pod('up-1')).toEqual(untouched);
  }

  const { signal } = new Scope();
  expect(
    await removePool(platform, { cluster: 'shops', name: 'depot' }, { force: true, nodes: 'keep' }, signal),
  ).toMatchObject({ warnings: [] });
  expect((await site.pod('bound')).spec.tolerations).toEqual(TOLERATIONS);
  expect(JSON.stringify(await site.node('dead'))).not.toMatch(/rockpool\.dev|openyurt/);

  using cloud = KubeClient.connect(access, 'rockpool');
  const newImage = { spec: { containers: [{ name: 'app', image: 'other' }] } };
  await expect(cloud.patch(`${PODS}/up-1`, 'strategic', newImage)).rejects.toThrow('may only change a pod');
  await admin.patch(`${PODS}/up-1`, 'strategic', newImage);

  // A pod changes under a run, which then dies just after holding it. The next run still finds the hold.
  const calls: string[] = [];
  const unlucky = new KubeClient(async (request) => {
    calls.push(`${request.method} ${request.path.split('/').at(-2)}`);
    if (calls.length === 3) await admin.patch(`${PODS}/up-1`, 'merge', { metadata: { labels: { changed: 'yes' } } });
    if (calls.length === 6) throw new Error('the run dies');
    return cloud.transport(request);
  });
  const run = async (client: KubeClient, state: 'dark' | 'direct'): Promise<void> => {
    const situation = { node: await site.node('up-1'), judged: { state, since: 0 }, policy: 'forever', now: 0 };
    await reconcileHolds(client, { ...situation, timing: timingFor(GRACE_SECONDS) }, signal);
  };
  await run(unlucky, 'direct');
  expect(calls).toEqual([]);
  await expect(run(unlucky, 'dark')).rejects.toThrow('the run dies');
  expect((await site.pod('up-1')).metadata.annotations).toHaveProperty([HELD_ANNOTATION]);
  await run(cloud, 'direct');
  expect((await site.pod('up-1')).spec.tolerations).toEqual(TOLERATIONS);
});
