// Nodes and workloads on a bare API server, with the test in the part of the DaemonSet controller.
import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { z } from 'zod';
import { sightCluster } from '../../../functions/pools/sightings.ts';
import type { WorkloadEvent } from '../../../functions/workloads/events.ts';
import { Nodes } from '../../../functions/workloads/nodes.ts';
import { passOver } from '../../../functions/workloads/sweep.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../../lib/kube/resources.ts';
import { POOL_LABEL } from '../../../lib/protocol/names.ts';
import { UPGRADE_ANNOTATION } from '../../../lib/protocol/workloads/offers.ts';
import { STATIC_POD_SETS_PATH } from '../../../lib/protocol/workloads/static-pod-set.ts';
import { createLogger } from '../../../lib/runtime/log.ts';

const APPS = '/apis/apps/v1/namespaces/default';
export const PODS = '/api/v1/namespaces/default/pods';
const identitySchema = z.object({ metadata: z.object({ uid: z.string(), generation: z.number() }) });

const { signal } = new AbortController();

export class WorkloadStage {
  /** Of its pool, its DaemonSet and its StaticPodSet. */
  readonly name = `till-${randomBytes(3).toString('hex')}`;
  readonly daemonSet = `${APPS}/daemonsets/${this.name}`;
  readonly staticPodSet = `${STATIC_POD_SETS_PATH}/${this.name}`;
  readonly nodes: string[] = [];
  readonly events: WorkloadEvent[] = [];
  #ownerReferences: object[] = [];

  private constructor(
    private readonly admin: KubeClient,
    private readonly cloud: KubeClient,
  ) {}

  static async on(admin: KubeClient, cloud: KubeClient): Promise<WorkloadStage> {
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } };
    await admin.patch('/api/v1/namespaces/default/serviceaccounts/default', 'apply', account, {
      query: { fieldManager: 'test' },
    });
    // The resource is served a moment after it has been defined.
    await expect.poll(() => admin.list(STATIC_POD_SETS_PATH, z.unknown()).catch(() => undefined)).toBeDefined();
    return new WorkloadStage(admin, cloud);
  }

  async addNodes(count: number): Promise<string[]> {
    for (let number = 1; number <= count; number++) {
      const name = `${this.name}-${number}`;
      const status = { conditions: [{ type: 'Ready', status: 'True' }] };
      await this.admin.create(NODES_PATH, { metadata: { name, labels: { [POOL_LABEL]: this.name } }, status });
      await this.admin.patch(`${NODES_PATH}/${name}`, 'merge', { spec: { taints: null } });
      await this.admin.create(NODE_LEASES_PATH, { metadata: { name }, spec: { leaseDurationSeconds: 3600 } });
      this.nodes.push(name);
    }
    return this.nodes;
  }

  template(version: string) {
    const containers = [{ name: 'app', image: `app:${version}` }];
    return {
      metadata: { labels: { app: this.name } },
      spec: { nodeSelector: { [POOL_LABEL]: this.name }, containers },
    };
  }

  async addStaticPodSet(settings: object = {}): Promise<void> {
    const template = { spec: { containers: this.template('v1').spec.containers } };
    const spec = { nodeSelector: { matchLabels: { [POOL_LABEL]: this.name } }, template, ...settings };
    const set = { apiVersion: 'rockpool.dev/v1', kind: 'StaticPodSet', metadata: { name: this.name }, spec };
    await this.admin.create(STATIC_POD_SETS_PATH, set);
  }

  /** With a ready pod of `v1` on each node. */
  async addDaemonSet(mode = 'auto', type = 'OnDelete'): Promise<void> {
    const template = this.template('v1');
    const spec = { selector: { matchLabels: template.metadata.labels }, updateStrategy: { type }, template };
    const metadata = { name: this.name, annotations: { [UPGRADE_ANNOTATION]: mode } };
    const { uid } = identitySchema.parse(await this.admin.create(`${APPS}/daemonsets`, { metadata, spec })).metadata;
    this.#ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: this.name, uid, controller: true }];
    await this.changeDaemonSet('v1', this.nodes.length);
    for (const node of this.nodes) await this.addPod(node, 'v1');
  }

  async changeDaemonSet(version: string, updatedNumberScheduled = 0): Promise<void> {
    const data = { spec: { template: this.template(version) } };
    const { generation } = identitySchema.parse(await this.admin.patch(this.daemonSet, 'merge', data)).metadata;
    await this.admin.create(`${APPS}/controllerrevisions`, {
      metadata: this.#owned(version),
      revision: generation,
      data,
    });
    const status = {
      observedGeneration: generation,
      currentNumberScheduled: this.nodes.length,
      updatedNumberScheduled,
    };
    await this.admin.patch(`${this.daemonSet}/status`, 'merge', { status });
  }

  /** It has its node's name. */
  async addPod(nodeName: string, version: string): Promise<void> {
    const spec = { ...this.template(version).spec, nodeName };
    await this.admin.create(PODS, { metadata: { ...this.#owned(version), name: nodeName }, spec });
    const conditions = ['Ready', 'ContainersReady'].map((type) => ({ type, status: 'True' }));
    await this.admin.patch(`${PODS}/${nodeName}/status`, 'merge', { status: { conditions } });
  }

  /** One pass of the cloud's own code. Says whether the sweep would stay for another. */
  async pass(laterMs = 0): Promise<boolean> {
    const sightings = await sightCluster(this.cloud, Date.now, signal);
    const nodes = await Nodes.of(this.cloud, Date.now, sightings, async () => new Set());
    const events = { put: async (sent: readonly WorkloadEvent[]) => void this.events.push(...sent) };
    const platform = { now: () => Date.now() + laterMs, log: createLogger('silent'), events };
    const { errors, watch } = await passOver({ platform, cluster: 'shops', client: this.cloud, nodes, signal });
    if (errors[0]) throw errors[0].cause;
    return watch !== undefined;
  }

  async clear(): Promise<void> {
    for (const path of [this.daemonSet, this.staticPodSet]) await this.admin.delete(path);
  }

  #owned(version: string): object {
    const labels = { app: this.name, 'controller-revision-hash': version };
    return { name: `${this.name}-${version}`, labels, ownerReferences: this.#ownerReferences };
  }
}
