// Keeps this node's static pods: one changes at a time, and the Node's annotation says where each stands.
import { watch } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { hasStatus } from '../../lib/kube/status.ts';
import { offersIn, reportsIn, type StaticPodOffer, type StaticPodReport } from '../../lib/protocol/workloads/offers.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Notifier } from '../../lib/runtime/tasks.ts';
import type { AgentConfig } from '../host/config.ts';
import { ManifestFolder } from './folder.ts';
import { approvalsFolder, Ledger } from './ledger.ts';
import type { OwnNode } from './own-node.ts';
import { type PodRuntime, podRuntime } from './runtime.ts';
import { type Again, blocked, reportsOf, reportsPatch, StaticPods, type World } from './static-pods.ts';
import { type Bench, finishTrial } from './trial.ts';

export interface KeeperParts extends World {
  /** Undefined until kubelet has read it. */
  node(): OwnNode | undefined;
  /** When that, or the link, may have changed. */
  readonly changed: Notifier;
  onReports(reports: readonly StaticPodReport[]): void;
  readonly log: Logger;
  /** @default the one at `staticPods.runtime` */
  readonly runtime?: PodRuntime;
  /** Every other interval is a multiple of this. @default 1000 */
  readonly tickMs?: number;
}

type Settings = Pick<AgentConfig, 'node' | 'stateDir' | 'staticPods'>;

const NO_FOLDER =
  'the agent knows of no folder for static pods; give kubelet a staticPodPath, and run "rockpool join" again';

function staticOffers(node: OwnNode | undefined): StaticPodOffer[] {
  return offersIn(node?.metadata.annotations ?? {}).filter((offer) => offer.kind === 'StaticPodSet');
}

class Keeper {
  readonly #wake = new Notifier();
  #isDue = true;
  /** What the last step of each set was based on, so that only news or a timer repeats it. */
  readonly #steps = new Map<string, { readonly basis: string; readonly at: number }>();
  readonly #backoffs = new Map<string, Backoff>();
  #told: readonly StaticPodReport[] = [];

  constructor(
    private readonly ledger: Ledger,
    private readonly bench: Bench | undefined,
    private readonly parts: KeeperParts,
    private readonly tickMs: number,
  ) {}

  wake(): void {
    this.#isDue = true;
    this.#wake.notify();
  }

  async run(signal: AbortSignal): Promise<void> {
    const failures = new Backoff(this.tickMs, 300 * this.tickMs);
    while (!signal.aborted) {
      this.#isDue = false;
      let waitMs: number;
      try {
        await this.#pass(signal);
        failures.reset();
        waitMs = Math.min(...[...this.#steps.values()].map(({ at }) => at)) - monotonicNow();
      } catch (error) {
        if (!signal.aborted) this.parts.log.warn({ error: messageOf(error) }, 'cannot keep the static pods');
        waitMs = failures.next();
      }
      await this.#wake.until(() => this.#isDue, signal, waitMs);
    }
  }

  async #pass(signal: AbortSignal): Promise<void> {
    // A trial that was cut short comes first, and needs neither the Node nor a link.
    for (const name of this.ledger.entries.keys()) await this.#try(name, signal);
    const names = new Set([...this.ledger.entries.keys(), ...staticOffers(this.parts.node()).map(({ name }) => name)]);
    for (const name of this.#steps.keys()) if (!names.has(name)) this.#steps.delete(name);
    for (const name of names) {
      await this.#step(name, signal);
      await this.#try(name, signal);
    }
    await this.#report(signal);
  }

  async #step(name: string, signal: AbortSignal): Promise<void> {
    const { ledger, bench, parts } = this;
    const node = parts.node();
    if (!node) return;
    const offer = staticOffers(node).find((each) => each.name === name);
    const isApproved = await ledger.isApproved(name, offer?.revision ?? '');
    const basis = JSON.stringify([offer, node.metadata.labels, parts.isOnline(), isApproved]);
    const last = this.#steps.get(name);
    if (last?.basis === basis && monotonicNow() < last.at) return;
    if (last?.basis !== basis) for (const kind of ['soon', 'later']) this.#backoffs.delete(`${kind} ${name}`);
    let again: Again;
    try {
      if (bench) again = await new StaticPods(bench, parts).step(name, offer, node, signal);
      else if (offer)
        await ledger.update(name, { report: offer.revision ? blocked(name, offer.revision, NO_FOLDER) : undefined });
      else await ledger.forget(name);
    } catch (error) {
      signal.throwIfAborted();
      // A conflict means only that the Node has just changed.
      again = hasStatus(error, 409) ? 'soon' : 'later';
      if (again === 'later') parts.log.warn({ name, error: messageOf(error) }, 'cannot go on with a static pod');
    }
    this.#steps.set(name, { basis, at: monotonicNow() + this.#delay(name, again) });
  }

  #delay(name: string, again: Again): number {
    if (!again) return Number.POSITIVE_INFINITY;
    const [first, longest] = again === 'soon' ? [1, 15] : [5, 900];
    const backoff = this.#backoffs.get(`${again} ${name}`) ?? new Backoff(first * this.tickMs, longest * this.tickMs);
    this.#backoffs.set(`${again} ${name}`, backoff);
    return backoff.next();
  }

  async #try(name: string, signal: AbortSignal): Promise<void> {
    if (!this.bench || !this.ledger.entry(name).trial) return;
    this.#tell();
    await finishTrial(this.bench, name, signal);
    this.#steps.delete(name);
    this.#isDue = true;
  }

  #tell(): StaticPodReport[] {
    const reports = reportsOf(this.ledger);
    for (const report of reports.filter((each) => !this.#told.some((told) => isDeepStrictEqual(told, each)))) {
      this.parts.log[report.reason ? 'warn' : 'info'](report, 'a static pod has moved on');
    }
    this.#told = reports;
    this.parts.onReports(reports);
    return reports;
  }

  async #report(signal: AbortSignal): Promise<void> {
    const reports = this.#tell();
    const { client, isOnline } = this.parts;
    const node = this.parts.node()?.metadata;
    if (!node || !isOnline() || isDeepStrictEqual(reportsIn(node.annotations), reports)) return;
    await client.patch(`${NODES_PATH}/${node.name}`, 'merge', reportsPatch(reports), { signal });
  }
}

/** Runs until the signal aborts. A disk that fails it does not end the agent. */
export async function keepStaticPods(
  { node, stateDir, staticPods }: Settings,
  parts: KeeperParts,
  signal: AbortSignal,
): Promise<void> {
  const { log, tickMs = 1000 } = parts;
  const keep = async (): Promise<void> => {
    await mkdir(approvalsFolder(stateDir), { recursive: true, mode: 0o700 });
    const ledger = await Ledger.open(stateDir);
    if (ledger.wasUnreadable) log.warn('the record of static pods cannot be read, so each will be checked again');
    const bench = staticPods && {
      ...{ ledger, tickMs },
      folder: new ManifestFolder(staticPods.folder),
      runtime: parts.runtime ?? podRuntime(staticPods.runtime, node),
    };
    const keeper = new Keeper(ledger, bench, parts, tickMs);
    parts.changed.subscribe(() => keeper.wake(), signal);
    const unwatched = (error: unknown): void => log.warn({ error: messageOf(error) }, 'approvals will be noticed late');
    try {
      watch(approvalsFolder(stateDir), { signal }, () => keeper.wake()).on('error', unwatched);
    } catch (error) {
      unwatched(error);
    }
    await keeper.run(signal);
  };
  for (const backoff = new Backoff(5 * tickMs, 300 * tickMs); !signal.aborted; await backoff.wait(signal)) {
    await keep().catch((error: unknown) => log.warn({ error: messageOf(error) }, 'cannot keep the static pods'));
  }
}
