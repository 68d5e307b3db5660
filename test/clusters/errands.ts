// For each feature, all that the functions do in a cluster, by their own code. The administrator sets each scene.
import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { z } from 'zod';
import { mintBootstrap, voidBootstraps } from '../../functions/enrolment/bootstrap.ts';
import { NodeCleaner } from '../../functions/enrolment/node-cleaner.ts';
import type { Desk } from '../../functions/enrolment/seats.ts';
import { reconcileHolds, releaseNode } from '../../functions/eviction/holds.ts';
import { listCollection } from '../../functions/feed/cluster-watch.ts';
import { surveyCluster } from '../../functions/network/survey.ts';
import { markNode, nodeSchema } from '../../functions/pools/node-marks.ts';
import { relayBeat } from '../../functions/pools/relay.ts';
import { sightCluster, sightNodes } from '../../functions/pools/sightings.ts';
import { keepUpdater, readUpdaterIdentity } from '../../lib/addons/keep-updater.ts';
import { agentDeploymentPath, UPDATER_SETTINGS_PATH, UPDATER_TOKEN_PATH } from '../../lib/addons/updater-objects.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { ENDPOINT_SLICES, NODE_LEASES_PATH, NODES_PATH, SERVICES } from '../../lib/kube/resources.ts';
import { watchWindow } from '../../lib/kube/watch.ts';
import type { Feature } from '../../lib/operator/features.ts';
import { POOL_LABEL } from '../../lib/protocol/names.ts';
import { deriveClusterKey } from '../../lib/protocol/signatures.ts';
import { timingFor } from '../../lib/protocol/timing.ts';
import { tolerating, UNREACHABLE } from '../functions/eviction/pods.ts';
import { WorkloadStage } from '../functions/workloads/stage.ts';

export const FED = [SERVICES, ENDPOINT_SLICES];
export const PODS = '/api/v1/namespaces/default/pods';
export const TOKENS = '/api/v1/namespaces/kube-system/secrets';

const { signal } = new AbortController();

export async function addNode(admin: KubeClient, labels: object = { [POOL_LABEL]: 'shop' }): Promise<string> {
  const name = `node-${randomBytes(4).toString('hex')}`;
  const conditions = ['MemoryPressure', 'Ready', 'DiskPressure'].map((type) => ({ type, status: 'Unknown' }));
  const spec = { taints: [{ key: 'other', effect: 'NoSchedule' }] };
  await admin.create(NODES_PATH, { metadata: { name, labels }, spec, status: { conditions } });
  await admin.create(NODE_LEASES_PATH, { metadata: { name }, spec: { holderIdentity: name } });
  return name;
}

/** The pod has its node's name. */
export async function addPod(admin: KubeClient, nodeName: string): Promise<void> {
  await admin.patch(
    '/api/v1/namespaces/default/serviceaccounts/default',
    'apply',
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
    { query: { fieldManager: 'test' } },
  );
  const spec = { nodeName, tolerations: [tolerating(UNREACHABLE, 6)], containers: [{ name: 'app', image: 'app' }] };
  await admin.create(PODS, { metadata: { name: nodeName, labels: { app: 'till' } }, spec });
}

export async function hold(admin: KubeClient, cloud: KubeClient, name: string): Promise<void> {
  const node = await admin.get(`${NODES_PATH}/${name}`, nodeSchema);
  const judged = { state: 'dark', since: 0 } as const;
  await reconcileHolds(cloud, { node, judged, policy: 'forever', now: 0, timing: timingFor(50) }, signal);
}

export function bootstrapToken(changes: object = {}): { metadata: { name: string }; type: string; stringData: object } {
  const stringData = {
    expiration: '2030-01-01T00:00:00Z',
    'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    ...changes,
  };
  const metadata = { name: `bootstrap-token-${randomBytes(3).toString('hex')}` };
  return { metadata, type: 'bootstrap.kubernetes.io/token', stringData };
}

/** As much of enrolment's surroundings as its calls to the cluster need. */
function deskOf(cloud: KubeClient): Desk {
  const access = {
    client: async () => cloud,
    address: async () => ({}),
    signingKey: async () => deriveClusterKey('secret', 'uid'),
  };
  return { platform: { now: Date.now }, cluster: { features: ['pools', 'node-removal'] }, access, signal };
}

export const ERRANDS: Readonly<Record<Feature, (admin: KubeClient, cloud: KubeClient) => Promise<void>>> = {
  async pools(admin, cloud) {
    const node = await addNode(admin, {});
    await sightCluster(cloud, Date.now, signal);
    await sightNodes(cloud, [node], 0, signal);
    await markNode(cloud, node, { pool: 'shop', relayed: true });
    await relayBeat(cloud, { node, ready: true }, Date.now(), signal);
    await markNode(cloud, node, { pool: undefined, relayed: false });
    for (const resource of FED) {
      await listCollection(cloud, resource, signal);
      // From no version, a watch begins with the API server's own Service, or its slice.
      const events = watchWindow(cloud.transport, { resource }, { after: '0', ms: 1000, slackMs: 60_000 }, signal);
      await events.next();
      await events.return(undefined);
    }
  },

  async holds(admin, cloud) {
    const node = await addNode(admin);
    await addPod(admin, node);
    // The pod changes under the first patch, so that it must be read again.
    const racing = new KubeClient(async (request) => {
      const isPodPatch = request.method === 'PATCH' && request.path.startsWith(PODS);
      if (isPodPatch) await admin.patch(`${PODS}/${node}`, 'merge', { metadata: { labels: { raced: 'yes' } } });
      return cloud.transport(request);
    });
    // Holding lists pods from the API server's cache.
    const query = { fieldSelector: `spec.nodeName=${node}`, resourceVersion: 0 };
    await expect.poll(() => admin.list(PODS, z.unknown(), { query })).toHaveLength(1);
    await hold(admin, racing, node);
    await releaseNode(cloud, node, signal);
  },

  async 'node-removal'(admin, cloud) {
    const node = await addNode(admin, {});
    const cleaner = new NodeCleaner(deskOf(cloud));
    await cleaner.clean({ node, device: 'device', key: 'key' }, 'delete');
    const { warnings, deletedNodes } = cleaner.report;
    if (!deletedNodes) throw new Error(warnings.join());
  },

  async kubeadm(_, cloud) {
    const holder = randomBytes(12).toString('hex');
    await mintBootstrap(deskOf(cloud), holder);
    await voidBootstraps(deskOf(cloud), holder);
  },

  async 'service-ranges'(_, cloud) {
    await surveyCluster(cloud, { features: ['pools', 'service-ranges'] }, signal);
  },

  async workloads(admin, cloud) {
    const stage = await WorkloadStage.on(admin, cloud);
    await stage.addNodes(1);
    await stage.addStaticPodSet();
    await stage.addDaemonSet();
    await stage.changeDaemonSet('v2');
    await stage.pass().finally(() => stage.clear());
  },

  async addons(admin, cloud) {
    for (const path of [agentDeploymentPath('updater'), UPDATER_SETTINGS_PATH, UPDATER_TOKEN_PATH])
      await admin.delete(path);
    await readUpdaterIdentity(cloud);
    const spec = {
      image: 'updater',
      keys: ['key'],
      cloud: { url: 'https://cloud.invalid' },
      deployer: true,
      token: 'token',
    };
    await keepUpdater(cloud, spec, { fieldManager: 'rockpool' });
  },
};
