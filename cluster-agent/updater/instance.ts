// One pod of the updater. It proves that it could act, and then acts for as long as it holds the lease.
import { writeFile } from 'node:fs/promises';
import type { Registry } from 'prom-client';
import { SYSTEM_NAMESPACE, UPDATER_NAME } from '../../lib/addons/updater-objects.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, runAll } from '../../lib/runtime/tasks.ts';
import type { Health } from '../endpoints.ts';
import { LeaseLock } from '../kube/lease.ts';
import { Enrolment } from './cloud/enrolment.ts';
import { readOrders } from './cloud/intake.ts';
import { CloudLink } from './cloud/link.ts';
import { KubeCluster, MEMORY } from './kube-cluster.ts';
import { UpdaterMetrics } from './metrics.ts';
import { runUpdater, type UpdaterOptions } from './updater.ts';
import { readOwnImage } from './workloads.ts';

export interface InstanceOptions {
  readonly client: KubeClient;
  /** With connections of its own. */
  readonly versionClient: KubeClient;
  /** The name of its pod. */
  readonly identity: string;
  readonly version: string;
  /** It makes this file for its startup probe. */
  readonly startedFile: string;
  readonly registry: Registry;
  readonly log: Logger;
  /** See `EnrolmentOptions`. */
  readonly lookMs?: number;
}

/** Every call in a step has a deadline, so a step that takes this long will never end. */
const STUCK_MS = 10 * 60_000;

export class UpdaterInstance implements Health {
  readonly #cluster: KubeCluster;
  readonly #link: CloudLink;
  readonly #metrics: UpdaterMetrics;
  #started = false;
  #lastStep: { readonly at: number; readonly succeeded: boolean } | undefined;

  constructor(private readonly options: InstanceOptions) {
    const { client, versionClient, registry, log } = options;
    this.#cluster = new KubeCluster(client, versionClient, log);
    this.#link = new CloudLink(log);
    this.#metrics = new UpdaterMetrics(registry, this.#link);
  }

  isLive(): boolean {
    return !this.#lastStep || monotonicNow() - this.#lastStep.at < STUCK_MS;
  }

  /** The cloud has no say in this: the updater works without it. */
  isReady(): boolean {
    return this.#started && this.#lastStep?.succeeded !== false;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { client, identity, log } = this.options;
    const image = await this.#insist('cannot find its own pod', () => readOwnImage(client, identity, signal), signal);
    if (!image) return;
    const lease = new LeaseLock({ client, namespace: SYSTEM_NAMESPACE, name: UPDATER_NAME, identity, log });
    // These run side by side, since what stops the proof may be something that only acting mends.
    const proving = { run: (until: AbortSignal) => this.#insist('cannot start yet', () => this.#prove(until), until) };
    const leading = { run: (until: AbortSignal) => lease.lead((held) => this.#act(image, held), until) };
    await runAll([proving, leading], signal);
  }

  /** An updater that cannot read what the one before it wrote must not take its place. */
  async #prove(signal: AbortSignal): Promise<void> {
    const { client, startedFile } = this.options;
    await this.#cluster.observe(signal);
    await MEMORY.read(client, signal);
    const trust = await this.#cluster.trust.read(signal);
    if (trust) await readOrders(this.#cluster, trust, signal);
    await writeFile(startedFile, '');
    this.#started = true;
  }

  async #act(image: string, signal: AbortSignal): Promise<void> {
    const { client, version, log, lookMs } = this.options;
    const [cluster, link] = [this.#cluster, this.#link];
    const options: UpdaterOptions = {
      ...{ cluster, link, log, version, image },
      onEvent: (event) => this.#metrics.count(event),
      onReport: (report) => {
        this.#metrics.report = report;
      },
      onStep: (succeeded) => {
        this.#lastStep = { at: monotonicNow(), succeeded };
      },
    };
    try {
      const updater = { run: (until: AbortSignal) => runUpdater(options, until) };
      await runAll([cluster, updater, new Enrolment({ client, link, log, lookMs })], signal);
    } finally {
      this.#metrics.report = undefined;
      this.#lastStep = undefined;
    }
  }

  async #insist<T>(complaint: string, attempt: () => Promise<T>, signal: AbortSignal): Promise<T | undefined> {
    const backoff = new Backoff(250, 15_000);
    while (!signal.aborted) {
      try {
        return await attempt();
      } catch (error) {
        if (!signal.aborted) this.options.log.warn({ reason: messageOf(error) }, complaint);
        await backoff.wait(signal);
      }
    }
    return undefined;
  }
}
