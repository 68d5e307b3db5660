// Follows the offers on this node's Node, in what kubelet reads anyway. Until one is for a static pod, this is all of
// the subject that the running agent holds.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeClient } from '../../lib/kube/client.ts';
import { isSameResource, NODES, PODS, type Resource } from '../../lib/kube/resources.ts';
import { fitsInNote } from '../../lib/protocol/notes/note.ts';
import {
  LONGEST_NAME,
  LONGEST_REASON,
  MOST_LISTED,
  type WorkloadsSection,
} from '../../lib/protocol/notes/workloads.ts';
import { type Offer, offersIn, type StaticPodReport, workloadId } from '../../lib/protocol/workloads/offers.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Notifier, runTogether } from '../../lib/runtime/tasks.ts';
import { holdingId } from '../cache/holding.ts';
import type { Holdings } from '../cache/holdings.ts';
import type { AgentConfig } from '../host/config.ts';
import type { Notes } from '../pool/notes/notes.ts';
import { KUBELET_ID } from '../proxy/caller.ts';
import { type OwnNode, ownNodeSchema, WORKLOADS_FOLDER } from './own-node.ts';

export interface WorkloadParts {
  readonly config: AgentConfig;
  readonly holdings: Holdings;
  readonly upstream: { readonly reachable: boolean; readonly changed: Notifier };
  readonly asNode: KubeClient;
  readonly notes: Pick<Notes, 'set'>;
  readonly log: Logger;
}

/** Failures come first, and as many are listed as fit. */
export function sectionFor(
  offers: readonly Offer[],
  reports: readonly StaticPodReport[],
): WorkloadsSection | undefined {
  const all: WorkloadsSection['upgrades'] = [];
  for (const { name, state, reason } of reports) {
    if (state !== 'waiting' && state !== 'reverted' && state !== 'blocked') continue;
    const workload = workloadId({ kind: 'StaticPodSet', name });
    all.push({ workload, state, ...(reason && { reason: reason.slice(0, LONGEST_REASON) }) });
  }
  for (const offer of offers) {
    if (offer.kind === 'DaemonSet' && !offer.held)
      all.push({ workload: workloadId(offer).slice(0, LONGEST_NAME), state: 'waiting' });
  }
  all.sort((a, b) => Number(a.state === 'waiting') - Number(b.state === 'waiting'));
  for (let listed = Math.min(all.length, MOST_LISTED); listed > 0; listed--) {
    const section = { upgrades: all.slice(0, listed), ...(listed < all.length && { more: all.length - listed }) };
    if (fitsInNote(section)) return section;
  }
  return undefined;
}

export class Workloads {
  readonly #changed = new Notifier();
  #node: OwnNode | undefined;
  #reports: readonly StaticPodReport[] = [];

  constructor(private readonly parts: WorkloadParts) {}

  run(signal: AbortSignal): Promise<void> {
    this.parts.upstream.changed.subscribe(() => this.#changed.notify(), signal);
    return runTogether([(until) => this.#follow(until), (until) => this.#keepStaticPods(until)], signal);
  }

  get #offers(): Offer[] {
    return offersIn(this.#node?.metadata.annotations ?? {});
  }

  /** What kubelet's list and watch of a resource hold. */
  async #held(resource: Resource, fieldSelector: string): Promise<unknown[]> {
    const held = await this.parts.holdings.read(
      holdingId(KUBELET_ID, { verb: 'list', resource, fieldSelector }, 'object'),
    );
    return [...(held?.rows.values() ?? [])].map((row) => JSON.parse(row.toString()));
  }

  async #follow(signal: AbortSignal): Promise<void> {
    const wake = new Notifier();
    let isBehind = true;
    this.parts.holdings.on('changed', (owner, resource) => {
      if (owner !== KUBELET_ID || !isSameResource(resource, NODES)) return;
      isBehind = true;
      wake.notify();
    });
    while ((await wake.until(() => isBehind, signal)) && !signal.aborted) {
      isBehind = false;
      const [held] = await this.#held(NODES, `metadata.name=${this.parts.config.node}`);
      this.#node = ownNodeSchema.safeParse(held).data ?? this.#node;
      this.#note();
      this.#changed.notify();
    }
  }

  #note(): void {
    this.parts.notes.set('workloads', sectionFor(this.#offers, this.#reports));
  }

  async #keepStaticPods(signal: AbortSignal): Promise<void> {
    const { config, upstream, asNode, log } = this.parts;
    const isOffered = (): boolean => this.#offers.some(({ kind }) => kind === 'StaticPodSet');
    if (!existsSync(join(config.stateDir, WORKLOADS_FOLDER))) await this.#changed.until(isOffered, signal);
    if (signal.aborted) return;
    const { keepStaticPods } = await import('./keeper.ts');
    const onReports = (reports: readonly StaticPodReport[]): void => {
      this.#reports = reports;
      this.#note();
    };
    const world = {
      node: () => this.#node,
      pods: () => this.#held(PODS, `spec.nodeName=${config.node}`),
      isOnline: () => upstream.reachable,
      changed: this.#changed,
    };
    await keepStaticPods(config, { ...world, client: asNode, onReports, log }, signal);
  }
}
