// A cluster's nodes as an upgrade sees them, and the offers that are kept on them.

import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../lib/kube/client.ts';
import { ignoreNotFound } from '../../lib/kube/client.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { POOL_LABEL, RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { type Offer, offerAt, offerKeysIn } from '../../lib/protocol/workloads/offers.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { type Node, nodeSchema } from '../pools/node-marks.ts';
import { type Sightings, sightNodes } from '../pools/sightings.ts';
import type { FindRiders } from './metered.ts';

export interface NodeView {
  readonly name: string;
  /** Only a node in a pool has an agent. */
  readonly pool: string | undefined;
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly taints: Node['spec']['taints'];
  /** It is Ready, and has just shown that it reaches the API server: it is not relayed, dark or dead. */
  readonly reachable: boolean;
  /** By cordoning a node, an operator says that its troubles are its own, and no reason to stop a rollout. */
  readonly cordoned: boolean;
}

export class Nodes {
  readonly #byName = new Map<string, NodeView>();

  private constructor(
    private readonly client: KubeClient,
    private readonly now: () => number,
    private readonly findRiders: FindRiders,
  ) {}

  static async of(client: KubeClient, now: () => number, sightings: Sightings, findRiders: FindRiders): Promise<Nodes> {
    const nodes = new Nodes(client, now, findRiders);
    await nodes.#take(sightings);
    return nodes;
  }

  /** In the order of their names, so that two runs that see the same choose the same. */
  get all(): NodeView[] {
    return [...this.#byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  isReachable(name: string): boolean {
    return this.#byName.get(name)?.reachable ?? false;
  }

  async lookAgain(names: readonly string[], signal: AbortSignal): Promise<void> {
    const sightings = await sightNodes(this.client, [...new Set(names)], this.now(), signal);
    for (const name of names) this.#byName.delete(name);
    await this.#take(sightings);
  }

  /** Leaves one workload's offer on the given nodes, and on no other. */
  async offer(key: string, offers: ReadonlyMap<string, Offer>, signal: AbortSignal): Promise<void> {
    const isRight = ({ name, annotations }: NodeView): boolean => {
      const offer = offers.get(name);
      return offer ? isDeepStrictEqual(offerAt(annotations, key), offer) : !(key in annotations);
    };
    await forEachLimited(
      this.all.filter((node) => !isRight(node)),
      8,
      async (node) => {
        const offer = offers.get(node.name);
        const patch = { metadata: { annotations: { [key]: offer ? JSON.stringify(offer) : null } } };
        const path = `${NODES_PATH}/${node.name}`;
        const written = await this.client.patch(path, 'merge', patch, { signal }).catch(ignoreNotFound);
        if (written)
          this.#byName.set(node.name, { ...node, annotations: nodeSchema.parse(written).metadata.annotations });
      },
    );
  }

  /** Withdraws the offers of workloads that are gone. */
  async keepOnly(keys: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const found = new Set(this.all.flatMap(({ annotations }) => offerKeysIn(annotations)));
    for (const key of found) if (!keys.has(key)) await this.offer(key, new Map(), signal);
  }

  async #take({ takenAt, byName }: Sightings): Promise<void> {
    const riders = await this.findRiders([...byName.keys()]);
    for (const [name, { node, freshUntil }] of byName) {
      const { labels, annotations } = node.metadata;
      const { taints } = node.spec;
      const hasTaint = (wanted: string): boolean => taints.some(({ key }) => key === wanted);
      const isReady = node.status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
      const reachable = isReady && (takenAt < freshUntil || riders.has(name)) && !hasTaint(RELAYED_TAINT);
      const cordoned = hasTaint('node.kubernetes.io/unschedulable');
      this.#byName.set(name, { name, pool: labels[POOL_LABEL], labels, annotations, taints, reachable, cordoned });
    }
  }
}
