// Takes each of this node's static pods one step towards what it has been offered.
import { z } from 'zod';
import type { KubeClient } from '../../lib/kube/client.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import {
  LONGEST_REPORT_REASON,
  REPORTS_ANNOTATION,
  type StaticPodOffer,
  type StaticPodReport,
} from '../../lib/protocol/workloads/offers.ts';
import { makeCandidate, Obstacle, readOwnSet } from './candidate.ts';
import type { Candidate, Ledger } from './ledger.ts';
import { containersIn, ownFileOf, pullerFileOf, pullerNameOf, pullerOf, readManifest } from './manifests.ts';
import type { OwnNode } from './own-node.ts';
import { type Bench, beginTrial } from './trial.ts';

export interface World {
  readonly client: KubeClient;
  /** This node's pods, as kubelet last read them. */
  pods(): Promise<unknown[]>;
  isOnline(): boolean;
}

/** When a step is worth repeating, other than on news: `soon` asks only the node itself, and `later` the API server. */
export type Again = 'soon' | 'later' | undefined;

const pullerSchema = z.object({
  metadata: z.object({ name: z.string() }),
  status: z.object({
    containerStatuses: z.array(
      z.object({
        image: z.string(),
        state: z.object({ waiting: z.object({ reason: z.string(), message: z.string().default('') }).optional() }),
      }),
    ),
  }),
});

export function reportsOf(ledger: Ledger): StaticPodReport[] {
  return [...ledger.entries.values()].flatMap(({ report }) => report ?? []);
}

export function reportsPatch(reports: readonly StaticPodReport[], resourceVersion?: string) {
  return {
    metadata: {
      resourceVersion,
      annotations: { [REPORTS_ANNOTATION]: reports.length > 0 ? JSON.stringify(reports) : null },
    },
  };
}

export function blocked(name: string, revision: string, reason: string): StaticPodReport {
  return { name, revision, state: 'blocked', reason: reason.slice(0, LONGEST_REPORT_REASON) };
}

export class StaticPods {
  constructor(
    private readonly bench: Bench,
    private readonly world: World,
  ) {}

  /** It stops short of a trial, which it only begins. */
  async step(name: string, offer: StaticPodOffer | undefined, node: OwnNode, signal: AbortSignal): Promise<Again> {
    const { ledger, folder } = this.bench;
    const { good, failed } = ledger.entry(name);
    if (good) await folder.put(good.file, good.text);
    const revision = offer?.revision;
    const failure = failed.find((each) => each.revision === revision);
    if (!offer || !revision || revision === good?.revision || failure) {
      await this.#rest(
        name,
        failure && { name, revision: failure.revision, state: 'reverted', reason: failure.reason },
      );
      return offer ? undefined : this.#removeIfUnwanted(name, node, signal);
    }
    try {
      return await this.#advance({ ...offer, revision }, node, signal);
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      await this.#rest(name, blocked(name, revision, error.message));
      return 'later';
    }
  }

  async #rest(name: string, report?: StaticPodReport): Promise<void> {
    const { ledger, folder } = this.bench;
    const { good } = ledger.entry(name);
    await folder.put(pullerFileOf(name), undefined);
    await ledger.update(name, {
      next: undefined,
      report: report ?? (good && { name, revision: good.revision, state: 'running' }),
    });
  }

  /** A missing offer is only a hint: the cloud's word alone stops no pod. */
  async #removeIfUnwanted(name: string, node: OwnNode, signal: AbortSignal): Promise<Again> {
    const { ledger, folder } = this.bench;
    if (!this.world.isOnline()) return undefined;
    if (await readOwnSet(this.world.client, name, node, signal)) return undefined;
    // One that was adopted was there before its set, and outlasts it.
    if (ledger.entry(name).good?.file === ownFileOf(name)) await folder.put(ownFileOf(name), undefined);
    await ledger.forget(name);
    return undefined;
  }

  async #advance(offer: StaticPodOffer & { revision: string }, node: OwnNode, signal: AbortSignal): Promise<Again> {
    const { ledger, folder } = this.bench;
    const { client, isOnline } = this.world;
    const { name, revision, generation = 0 } = offer;
    const { good, next: held } = ledger.entry(name);
    const isApproved = await ledger.isApproved(name, revision);
    let next = held?.revision === revision ? held : undefined;
    // It is read again just before its turn, in case the operator has thought better of it.
    if (isOnline() && (!next || next.generation < generation || offer.go || isApproved)) {
      next = await makeCandidate(client, folder, { name, revision, node, knownFile: good?.file }, signal);
    }
    if (!next) return void (await this.#rest(name));
    await ledger.update(name, { next });
    if (!(await this.#hasImages(name, next, node))) return 'soon';

    if (next.needsApproval ? !isApproved : !(offer.go && isOnline())) {
      return void (await ledger.update(name, {
        report: { name, revision, state: next.needsApproval ? 'waiting' : 'ready' },
      }));
    }
    if (!next.needsApproval) {
      // Written over the version that held the turn, so it fails if that has been taken back.
      const others = reportsOf(ledger).filter((report) => report.name !== name);
      const patch = reportsPatch([...others, { name, revision, state: 'trying' }], node.metadata.resourceVersion);
      await client.patch(`${NODES_PATH}/${node.metadata.name}`, 'merge', patch, { signal });
    }
    return void (await beginTrial(this.bench, name, next));
  }

  /** Has kubelet pull those that are missing. */
  async #hasImages(name: string, { revision, text }: Candidate, node: OwnNode): Promise<boolean> {
    const { ledger, folder, runtime } = this.bench;
    const manifest = readManifest(text);
    const missing: string[] = [];
    for (const { image } of containersIn(manifest)) {
      const isThere = await runtime.hasImage(image).catch(() => {
        throw new Obstacle(
          'the container runtime does not answer at staticPods.runtime; run "rockpool join" on the node again',
        );
      });
      if (!isThere) missing.push(image);
    }
    await folder.put(pullerFileOf(name), missing.length > 0 ? pullerOf(manifest) : undefined);
    if (missing.length === 0) return true;

    const mirror = (await this.world.pods())
      .map((pod) => pullerSchema.safeParse(pod).data)
      .find((pod) => pod?.metadata.name === `${pullerNameOf(name)}-${node.metadata.name}`);
    const stuck = mirror?.status.containerStatuses.find(
      ({ image, state }) => missing.includes(image) && /Image/.test(state.waiting?.reason ?? ''),
    );
    const { report } = ledger.entry(name);
    const prefix = 'cannot pull ';
    // kubelet words each retry anew, and each new report would cross the link.
    if (report?.revision === revision && report.reason?.startsWith(prefix)) return false;
    const fault = stuck && blocked(name, revision, `${prefix}${stuck.image}: ${stuck.state.waiting?.message}`);
    await ledger.update(name, { report: fault ?? { name, revision, state: 'pulling' } });
    return false;
  }
}
