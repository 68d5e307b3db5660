// The rest of the cluster: Nodes with a pod each, the controller that watches their Leases, and Services that change.
import { podSchema } from '../../../functions/eviction/tolerations.ts';
import { type Node, nodeSchema } from '../../../functions/pools/node-marks.ts';
import { ENDPOINT_SLICES, SERVICES } from '../../../lib/kube/resources.ts';
import { DEFAULT_GRACE_SECONDS, timingFor } from '../../../lib/protocol/timing.ts';
import { world } from '../engine/world.ts';
import { type ApiServer, serverTime } from './api-server.ts';

export const timing = timingFor(DEFAULT_GRACE_SECONDS);
export const UNREACHABLE = 'node.kubernetes.io/unreachable';
export const TOLERATION_SECONDS = 120;

const readiness = (status: string) => ({ status: { conditions: [{ type: 'Ready', status }] } });

export class Kubernetes {
  /** When each Lease last changed, which is all that the controller goes by. */
  readonly renewedAt = new Map<string, number>();
  readonly #parsed = new Map<string, Node>();

  constructor(
    readonly api: ApiServer,
    names: readonly string[],
  ) {
    const tolerations = [{ key: UNREACHABLE, effect: 'NoExecute', tolerationSeconds: TOLERATION_SECONDS }];
    for (const name of names) {
      api.patch('nodes', name, readiness('True'));
      api.patch('pods', name, { metadata: { namespace: 'shop' }, spec: { nodeName: name, tolerations } });
      this.renewDirectly(name);
    }
    for (let made = 0; made < 3; made++) this.changeService();
    world.director.every(timing.grace / 10, () => {
      for (const name of names) this.#monitor(name);
    });
  }

  node(name: string): Node {
    const known = this.#parsed.get(name);
    if (known && Number(known.metadata.resourceVersion) === this.api.versionOf('nodes', name)) return known;
    const node = nodeSchema.parse(this.api.read('nodes', name));
    this.#parsed.set(name, node);
    return node;
  }

  isReady(name: string): boolean {
    return this.node(name).status.conditions[0]?.status === 'True';
  }

  /** Undefined while the node's pod is held. */
  tolerationSeconds(name: string): number | undefined {
    return podSchema.parse(this.api.read('pods', name)).spec.tolerations[0]?.tolerationSeconds;
  }

  /** `clock` is the node's own. */
  renewDirectly(name: string, clock = Date.now()): void {
    this.api.patch('leases', name, {
      metadata: { managedFields: [{ manager: 'kubelet', time: serverTime() }] },
      spec: { renewTime: new Date(clock).toISOString() },
    });
    this.renewedAt.set(name, world.now);
  }

  /** kubelet compares its Node's status with its own every 10 s, and patches any difference. No agent spares that. */
  syncStatus(name: string): void {
    if (!this.isReady(name)) this.api.patch('nodes', name, readiness('True'));
  }

  changeService(): void {
    const { noise } = world;
    const { plural, kind } = noise.pick([SERVICES, ENDPOINT_SLICES, ENDPOINT_SLICES]);
    const name = noise.pick(['till', 'stock', 'menu']);
    if (noise.chance(0.2)) this.api.delete(plural, name);
    else this.api.patch(plural, name, { kind, metadata: { namespace: 'shop' }, port: noise.whole(1, 65_535) });
  }

  #monitor(name: string): void {
    if (this.isReady(name) && world.now - (this.renewedAt.get(name) ?? 0) > timing.grace) {
      world.note('kubernetes', `${name} is not ready`);
      this.api.patch('nodes', name, readiness('Unknown'));
    }
    const { taints } = this.node(name).spec;
    const others = taints.filter(({ key }) => key !== UNREACHABLE);
    if (this.isReady(name) === (others.length === taints.length)) return;
    const taint = this.isReady(name) ? [] : [{ key: UNREACHABLE, effect: 'NoExecute', timeAdded: serverTime() }];
    this.api.patch('nodes', name, { spec: { taints: [...others, ...taint] } });
  }
}
