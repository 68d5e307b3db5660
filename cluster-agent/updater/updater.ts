// Drives the state machine: look at the cluster, step, store the memory, report, and only then act.
import type { ClusterReport } from '../../lib/protocol/versions/report.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, runAll, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { Intake } from './cloud/intake.ts';
import { Reporter } from './cloud/reporter.ts';
import { Stock } from './cloud/stock.ts';
import { CommonManifests } from './common-manifests.ts';
import { Context, type UpdaterEvent } from './context.ts';
import { changeBetween, type Memory, NEW_MEMORY, releasesIn } from './machine/memory.ts';
import { reportOf } from './machine/report.ts';
import { turnsBetween, WORDS } from './machine/turning-points.ts';
import { type Input, type Step, step } from './machine.ts';
import { paceFor } from './pace.ts';
import type { ClusterPort, Link, Observation } from './ports.ts';

export interface UpdaterOptions {
  readonly cluster: ClusterPort;
  readonly link: Link;
  readonly log: Logger;
  /** Of this process. */
  readonly version: string;
  readonly image: string;
  /** Called with each report that differs from the last, whether or not the cloud can be told. */
  onReport?(report: ClusterReport): void;
  onEvent?(event: UpdaterEvent): void;
  /** Called after every attempt at a step. */
  onStep?(succeeded: boolean): void;
}

/** The manager's Deployment is applied again this often, to undo edits that leave its image alone. */
const REPAIR_MS = 5 * 60_000;
/** The longest that a slow step adds to the time of a trial. Beyond that, the API server was as good as away. */
const SLOW_STEP_MS = 2000;
const NEVER = Number.NEGATIVE_INFINITY;

/** A cluster with no release yet has no reason to wait. */
const spreadFor = ({ cluster, config }: Memory): number =>
  cluster.good ? paceFor(config.healthTimeoutMs).spreadMs : 0;

class Updater {
  readonly #context: Context;
  readonly #reporter: Reporter;
  readonly #intake: Intake;
  readonly #stock: Stock;
  readonly #common: CommonManifests;
  #memory = NEW_MEMORY;
  #saved = { memory: NEW_MEMORY, at: NEVER };
  #seenAt: number | undefined;
  #managerAppliedAt = NEVER;

  constructor(private readonly options: UpdaterOptions) {
    const { cluster, link, log, image, onEvent = () => {} } = options;
    this.#context = new Context(cluster, link, log, onEvent);
    this.#reporter = new Reporter(link);
    this.#intake = new Intake(this.#context, this.#reporter.nudge);
    this.#stock = new Stock(this.#context, image);
    this.#common = new CommonManifests(this.#context);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { cluster, link } = this.options;
    using scope = new Scope(signal);
    const nudged = (): void => {
      this.#reporter.nudge();
      this.#stock.retry();
    };
    cluster.changed.subscribe(this.#context.news.ring, scope.signal);
    link.listen({ assigned: (delivery) => this.#intake.offer(delivery), nudged }, scope.signal);
    await this.#persevere(() => this.#load(signal), signal);
    const stepping = { run: (until: AbortSignal) => this.#keepStepping(until) };
    await runAll([stepping, this.#intake, this.#stock, this.#common, this.#reporter], signal);
  }

  async #load(signal: AbortSignal): Promise<void> {
    this.#memory = (await this.options.cluster.memory.read(signal)) ?? NEW_MEMORY;
    this.#saved = { memory: this.#memory, at: monotonicNow() };
    await this.#intake.load(signal);
  }

  async #keepStepping(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await this.#persevere(() => this.#stepAndWait(signal), signal);
  }

  async #persevere(attempt: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(100, paceFor(this.#memory.config.healthTimeoutMs).idleMs);
    while (!signal.aborted) {
      try {
        return await attempt();
      } catch (error) {
        if (signal.aborted) return;
        this.#seenAt = undefined;
        this.#context.count('step_failed');
        this.#context.setProblem('cluster', `cannot work on the cluster: ${messageOf(error)}`);
        this.#reporter.amend(this.#context.problems);
        this.options.onStep?.(false);
        await backoff.wait(signal);
      }
    }
  }

  async #stepAndWait(signal: AbortSignal): Promise<void> {
    const { cluster, version, onReport, onStep } = this.options;
    const before = this.#memory;
    const input = this.#inputFrom(await cluster.observe(signal));
    const decided = step(before, input);
    const { memory } = decided;
    await this.#remember(memory, signal);
    this.#context.setProblem('cluster', undefined);
    this.#provideFor(decided, input);

    const report = reportOf(decided, input, version, this.#context.problems);
    const turns = turnsBetween(before, memory);
    // That a bundle is on its way is not worth a report from every cluster: the trial's first will say more.
    const isFetching = decided.wanted.some(({ digest }) => !input.stock.has(digest));
    const canWait = isFetching && turns.length === 0 && !report.problem;
    if (this.#reporter.update(report, canWait ? 1.5 * spreadFor(memory) : 0)) onReport?.(report);
    for (const { kind, ...subject } of turns) {
      this.options.log[kind === 'failed' ? 'warn' : 'info'](subject, WORDS[kind]);
      if (kind === 'failed') this.#context.count('rolled_back');
    }
    // If the new release cuts the link, the cloud must know that this cluster had started on it.
    if (turns.some(({ kind }) => kind === 'tried')) await this.#reporter.flush(signal);
    await this.#act(decided, input.seen, signal).then(
      () => this.#context.setProblem('actions', undefined),
      (error: unknown) => signal.aborted || this.#context.setProblem('actions', messageOf(error)),
    );
    onStep?.(true);

    const { busyMs, idleMs } = paceFor(memory.config.healthTimeoutMs);
    const isBusy = memory.cluster.trial || changeBetween(before, memory) !== 'none';
    await sleep(Math.min(busyMs, 50), signal);
    await this.#context.news.wait(signal, (isBusy ? busyMs : idleMs) * (1 - Math.random() / 5));
  }

  #inputFrom(seen: Observation): Input {
    const [since, now] = [this.#seenAt, monotonicNow()];
    this.#seenAt = now;
    const longest = paceFor(this.#memory.config.healthTimeoutMs).idleMs + SLOW_STEP_MS;
    const elapsedMs = since === undefined ? 0 : Math.min(Math.round(now - since), longest);
    const [{ orders }, { held: stock }, { heard }] = [this.#intake, this.#stock, this.#reporter];
    return { seen, orders, stock, image: this.options.image, heard, elapsedMs };
  }

  async #remember(memory: Memory, signal: AbortSignal): Promise<void> {
    const change = changeBetween(this.#saved.memory, memory);
    const isStale = monotonicNow() - this.#saved.at > paceFor(memory.config.healthTimeoutMs).idleMs;
    if (change === 'decisions' || (change === 'timers' && isStale)) {
      await this.options.cluster.memory.write(memory, signal);
      this.#saved = { memory, at: monotonicNow() };
    }
    this.#memory = memory;
  }

  #provideFor({ memory, wanted, choice }: Step, { orders, seen }: Input): void {
    this.#common.follow(memory.config.paused ? undefined : orders?.list);
    if (!orders) return;
    // The manager may still be reading the target's bundles, and the offer's other side saves a download in a revert.
    const { current, previous } = choice.releases;
    const inUse = [
      seen.target?.release,
      ...(seen.target?.pools.map(({ release }) => release) ?? []),
      current,
      previous,
    ];
    const digests = [...new Set(inUse.flatMap((release) => release?.digest ?? []))];
    const spared = (): string[] => [...digests, ...this.#intake.files];
    const spreadMs = spreadFor(memory);
    this.#stock.need({ listed: wanted, signers: orders.signers, proven: releasesIn(memory), spreadMs, spared });
  }

  /** A refusal here, such as an admission policy's of the manager's image, counts against the release on trial. */
  async #act({ manager, target, updater }: Step, seen: Observation, signal: AbortSignal): Promise<void> {
    const { cluster } = this.options;
    if (updater) await cluster.setUpdaterImage(updater, signal);
    const sinceApplied = monotonicNow() - this.#managerAppliedAt;
    const patience = seen.manager?.ready ? REPAIR_MS : paceFor(this.#memory.config.healthTimeoutMs).idleMs;
    if (manager && (seen.manager?.image !== manager || sinceApplied > patience)) {
      await cluster.deployManager(manager, signal);
      this.#managerAppliedAt = monotonicNow();
    }
    if (target) await cluster.writeTarget(target, signal);
  }
}

/** Runs until the signal aborts, through any failure of the cluster or the cloud. Only one may run for a cluster. */
export function runUpdater(options: UpdaterOptions, signal: AbortSignal): Promise<void> {
  return new Updater(options).run(signal);
}
