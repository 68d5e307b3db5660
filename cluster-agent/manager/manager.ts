// The add-on manager: while it holds the lease, it runs a pass at each change, on a timer, and until all is well.
import type { Registry } from 'prom-client';
import { MANAGER_NAME, SYSTEM_NAMESPACE } from '../../lib/addons/updater-objects.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { monotonicNow, Notifier, runTogether, sleep } from '../../lib/runtime/tasks.ts';
import { follow } from '../kube/follow.ts';
import { LeaseLock } from '../kube/lease.ts';
import { describeRef } from '../kube/objects.ts';
import { TARGET } from '../state/target.ts';
import { ADDONS } from './addon-resource.ts';
import { Nodes } from './facts.ts';
import { ManagerMetrics } from './metrics.ts';
import { Pace } from './pace.ts';
import { type Reconciled, Reconciler } from './reconciler.ts';

export interface ManagerOptions {
  readonly client: KubeClient;
  /** Unique to this instance, such as its pod's name. */
  readonly identity: string;
  readonly version: string;
  readonly registry: Registry;
  readonly log: Logger;
  /** How often every object is read again, whatever the watches say. @default 5 minutes */
  readonly resyncMs?: number;
  /** How long the node count must stay lower before sizes follow it. @default 10 minutes */
  readonly shrinkAfterMs?: number;
  /** @default 30 */
  readonly leaseSeconds?: number;
}

/** Every request has a deadline well short of this, and the lease is asked for all the time. */
const STUCK_MS = 5 * 60_000;

export class Manager {
  readonly #client: KubeClient;
  readonly #metrics: ManagerMetrics;
  #isConnected = false;
  /** When the running pass last sent a request. */
  #busyAt: number | undefined;
  #complaints = new Set<string>();

  constructor(private readonly options: ManagerOptions) {
    this.#metrics = new ManagerMetrics(options.registry, options.version);
    this.#client = new KubeClient((request) => {
      if (this.#busyAt !== undefined && !request.path.includes('watch=')) this.#busyAt = monotonicNow();
      return options.client.transport(request);
    });
  }

  /** An API server that is away is no reason for a restart. A pass that has stopped moving is. */
  isLive(): boolean {
    return this.#busyAt === undefined || monotonicNow() - this.#busyAt < STUCK_MS;
  }

  /** It has reached the API server with rights that suffice. It needs neither the lease nor a target for that. */
  isReady(): boolean {
    return this.#isConnected;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { identity, log, leaseSeconds: seconds } = this.options;
    const client = new KubeClient(async (request) => {
      const response = await this.options.client.transport(request);
      if (response.status < 300) this.#isConnected = true;
      return response;
    });
    const lock = new LeaseLock({ client, namespace: SYSTEM_NAMESPACE, name: MANAGER_NAME, identity, seconds, log });
    await lock.lead((held) => this.#lead(held), signal);
  }

  async #lead(held: AbortSignal): Promise<void> {
    const client = this.#client;
    const { version, log, resyncMs = 5 * 60_000, shrinkAfterMs = 10 * 60_000 } = this.options;
    const [wake, nodes, pace] = [new Notifier(), new Nodes(client), new Pace(resyncMs)];
    let isDue = true;
    const changed = (): void => {
      isDue = true;
      wake.notify();
    };
    const work = async (signal: AbortSignal): Promise<void> => {
      const reconciler = new Reconciler({ client, version, log, nodes, shrinkAfterMs, watching: { changed, signal } });
      while (!signal.aborted) {
        isDue = false;
        const started = monotonicNow();
        if (pace.isResyncDue(started)) reconciler.distrust();
        const pass = await this.#pass(reconciler, signal);
        const { soonestMs, latestMs } = pace.after(pass, started, monotonicNow());
        await sleep(soonestMs, signal);
        await wake.until(() => isDue, signal, latestMs - soonestMs);
      }
    };
    this.#metrics.leading(true);
    try {
      await runTogether(
        [
          work,
          (signal) => TARGET.watch(client, changed, signal),
          (signal) => nodes.watch(changed, signal),
          (signal) => follow(client, { resource: ADDONS }, { changed }, signal),
        ],
        held,
      );
    } finally {
      this.#metrics.leading(false);
    }
  }

  async #pass(reconciler: Reconciler, signal: AbortSignal): Promise<Reconciled | undefined> {
    const started = monotonicNow();
    this.#busyAt = started;
    try {
      const pass = await reconciler.reconcile(signal);
      this.#metrics.finished(pass, (monotonicNow() - started) / 1000);
      this.#log(pass);
      return pass;
    } catch (error) {
      if (signal.aborted) return undefined;
      this.#metrics.failed();
      this.options.log.error({ error: messageOf(error) }, 'the pass did not finish');
      return undefined;
    } finally {
      this.#busyAt = undefined;
    }
  }

  /** A failure that lasts is logged once. */
  #log({ changes }: Reconciled): void {
    const complaints = new Set<string>();
    for (const { ref, outcome, message: reason } of changes) {
      if (outcome === 'unchanged' || outcome === 'waiting') continue;
      const object = describeRef(ref);
      if (outcome !== 'failed') this.options.log.info({ object, reason }, outcome);
      else if (!this.#complaints.has(object + reason)) this.options.log.warn({ object, reason }, outcome);
      if (outcome === 'failed') complaints.add(object + reason);
    }
    this.#complaints = complaints;
  }
}
