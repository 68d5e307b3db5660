// The agent's way into its own upgrades. A fleet that publishes no agents loads no more of them than this.
import { join } from 'node:path';
import type { UpgradeNote } from '../../lib/protocol/notes/upgrade.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, type Runnable } from '../../lib/runtime/tasks.ts';
import type { AgentConfig } from '../host/config.ts';
import type { Notes } from '../pool/notes/notes.ts';
import { type TrialTimes, trialTimes, type Vitals } from './health.ts';
import { type Launch, launchIn } from './launch.ts';
import type { UpgradeLink } from './link.ts';
import type { Means } from './preparation.ts';
import { Progress } from './progress.ts';
import { agentVersion } from './version.ts';

export interface UpgradeParts {
  readonly config: Pick<AgentConfig, 'stateDir' | 'upgrade'>;
  readonly notes: Pick<Notes, 'set'>;
  readonly status: () => Vitals;
  readonly timing: () => Timing;
  readonly log: Logger;
}

export interface Process {
  readonly version: string;
  readonly launch: Launch | undefined;
  readonly times: TrialTimes;
}

function thisProcess({ config }: UpgradeParts): Process {
  return { version: agentVersion(), launch: launchIn(process.env), times: trialTimes(config.upgrade) };
}

export class Upgrades {
  /** It judges a new version even if that never gets into its pool, so it lives as long as the agent does. */
  readonly trial: Runnable = { run: (signal) => this.#runTrial(signal) };
  readonly #progress: Progress;
  #means: Promise<Means | undefined> | undefined;

  constructor(
    private readonly parts: UpgradeParts,
    private readonly process: Process = thisProcess(parts),
  ) {
    this.#progress = new Progress(process.version, parts.log);
  }

  get note(): UpgradeNote {
    return this.#progress.note;
  }

  /** As a task of the pool. No trouble with upgrades takes the node out of that. */
  async run(link: UpgradeLink, signal: AbortSignal): Promise<void> {
    const progress = this.#progress;
    const { times } = this.process;
    const [startedAt, ordersPath] = [monotonicNow(), join(this.parts.config.stateDir, 'agent-orders')];
    const isCalledFor = (): boolean => progress.pulse?.agents !== undefined || progress.note.wanted !== undefined;
    const backoff = new Backoff(1000, 10 * 60_000);
    link.reporter.on('pulse', progress.hear);
    while (await progress.changed.until(() => !signal.aborted && isCalledFor(), signal)) {
      try {
        const { takePart } = await import('./participant.ts');
        await takePart({ link, progress, times, startedAt, ordersPath, means: await this.#findMeans() }, signal);
      } catch (error) {
        if (!signal.aborted) link.log.error({ reason: messageOf(error) }, 'upgrades have stopped, and start again');
        await backoff.wait(signal);
      }
    }
    link.reporter.off('pulse', progress.hear);
  }

  async #runTrial(signal: AbortSignal): Promise<void> {
    const { trials } = (await this.#findMeans()) ?? {};
    const publish = (): void => {
      // A version that has yet to learn of its own trial must not pass for one that has been through it.
      if (trials?.rest || this.note.phase !== 'current') this.parts.notes.set('upgrade', this.note);
    };
    for (const part of [this.#progress, trials]) part?.changed.subscribe(publish, signal);
    publish();
    await trials?.run(signal);
  }

  /** Undefined, with the reason in the note, if the node cannot upgrade itself. */
  #findMeans(): Promise<Means | undefined> {
    this.#means ??= this.#gatherMeans().catch((error: unknown) => {
      this.#progress.set({ phase: 'refused', reason: messageOf(error) });
      return undefined;
    });
    return this.#means;
  }

  async #gatherMeans(): Promise<Means> {
    const { config, status, timing, log } = this.parts;
    const { launch, times } = this.process;
    const { keys } = config.upgrade;
    if (!launch) throw new Error('it was not installed by "rockpool join"');
    if (keys.length === 0) throw new Error('no key is pinned. Run "rockpool join --release-key KEY" on the node');
    const [{ Ledger }, { Trials }] = await Promise.all([import('./ledger.ts'), import('./trial.ts')]);
    const ledger = await Ledger.open(config.stateDir, log);
    const trials = new Trials({ launch, ledger, progress: this.#progress, vitals: status, times, timing, log });
    return { keys, launch, ledger, trials };
  }
}
