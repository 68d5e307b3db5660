// The trial of a new version, from both sides. The old one asks the launcher for it. The new one judges itself. If
// the launcher has to go back, the old one records why. Each step is one write, and is taken again after a power cut.
import { basename, join } from 'node:path';
import type { Timing } from '../../lib/protocol/timing.ts';
import { codeOf, messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Notifier, sleep } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import { type Choice, JOINED, readChoice, writeChoice } from './choice.ts';
import { versionIn } from './copy.ts';
import { areFickle, describeLack, facultiesOf, judge, lacking, type TrialTimes, type Vitals } from './health.ts';
import type { Launch } from './launch.ts';
import { type Candidate, isSameCandidate, type Ledger, type TrialRecord } from './ledger.ts';
import type { Progress } from './progress.ts';

export interface TrialParts {
  readonly launch: Launch;
  readonly ledger: Ledger;
  readonly progress: Progress;
  readonly vitals: () => Vitals;
  readonly times: TrialTimes;
  readonly timing: () => Timing;
  readonly log: Logger;
}

/** A release gets this many trials that end with no proof either way. */
const MOST_TRIALS = 3;
const PROBATION_MS = 60 * 60_000;

export class Trials {
  readonly changed = new Notifier();
  /** Set while no trial is under way, and the last one's outcome is on the disk. */
  rest: Choice | undefined;
  readonly #own: string;
  readonly #turns = new Turns();

  constructor(private readonly parts: TrialParts) {
    const { own, joined } = parts.launch;
    this.#own = own === joined ? JOINED : basename(own);
  }

  async run(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(1000, 60_000);
    for (let isOver = false; !isOver && !signal.aborted; ) {
      try {
        await this.#conclude(await readChoice(this.parts.launch.releases), signal);
        await this.#endProbation(signal);
        isOver = true;
      } catch (error) {
        this.parts.log.warn({ reason: messageOf(error) }, "could not record the outcome of an upgrade's trial");
        await backoff.wait(signal);
      }
    }
  }

  /** Restarts the agent into the copy of that name. If the disk will not have that, it says so and goes on as it is. */
  async begin(
    copy: string,
    { version, attempt }: Candidate,
    askCloud: () => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<void> {
    const { ledger, launch, progress, vitals, timing } = this.parts;
    const { rest } = this;
    if (!rest) return;
    this.#restOn(undefined);
    progress.set({ phase: 'trial', wanted: version, attempt });
    try {
      // Peers must hear of this first, or they would take the restart for a death.
      const [hasCloudAnswered] = await Promise.all([askCloud(), sleep(timing().ping, signal)]);
      if (signal.aborted) return this.#restOn(rest);
      await this.#turns.take(async () => {
        const before = ledger.trial && isSameCandidate(ledger.trial, { version, attempt }) ? ledger.trial.count : 0;
        const had = facultiesOf(vitals(), hasCloudAnswered);
        await ledger.recordTrial({ version, attempt, count: before + 1, had, earlier: rest.fallback });
        await writeChoice(launch.releases, { stage: 'due', program: copy, fallback: this.#own });
      });
      launch.restart();
    } catch (error) {
      progress.set({ phase: 'refused', wanted: version, attempt, reason: messageOf(error) });
      await sleep(timing().boot, signal);
      this.#restOn(rest);
    }
  }

  async #conclude(choice: Choice, signal: AbortSignal): Promise<void> {
    const { stage, program, fallback } = choice;
    if (stage === 'settled' || stage === 'probation') {
      if (program === this.#own) return this.#restOn(choice);
      // The launcher took this copy in place of a damaged one, which must not come back without a turn once it is mended.
      const rest = { stage: 'settled', program: this.#own, fallback } as const;
      await writeChoice(this.parts.launch.releases, rest).catch(() => {});
      return this.#restOn(rest);
    }
    const trial = await this.#recordOf(program);
    const { version: wanted, attempt } = trial;
    this.parts.progress.set({ phase: 'trial', wanted, attempt });
    if (stage === 'trial' && program === this.#own) return this.#prove(choice, trial, signal);

    const reason = await this.#blame(choice, trial, signal);
    if (signal.aborted) return;
    await this.#settleBack(trial, reason, signal);
  }

  /** The trial is over whether or not the disk takes that, and the pool gives no turn while a member says "trial". */
  async #settleBack(trial: TrialRecord, reason: string | undefined, signal: AbortSignal): Promise<void> {
    const { launch, ledger, progress } = this.parts;
    const about = { wanted: trial.version, attempt: trial.attempt };
    const rest = { stage: 'settled', program: this.#own, fallback: trial.earlier } as const;
    for (const backoff = new Backoff(1000, 60_000); !signal.aborted; await backoff.wait(signal)) {
      try {
        if (reason) await ledger.recordFailure(trial, reason);
        await writeChoice(launch.releases, rest);
        progress.set({ ...about, phase: reason ? 'failed' : 'waiting', reason });
        return this.#restOn(rest);
      } catch (error) {
        // The code alone, since a message names a new temporary file each time, and each new note crosses the link.
        const trouble = `it cannot record the end of a trial on its disk (${codeOf(error) ?? messageOf(error)})`;
        progress.set({
          ...about,
          phase: reason ? 'failed' : 'refused',
          reason: reason ? `${reason}; ${trouble}` : trouble,
        });
      }
    }
  }

  async #recordOf(program: string): Promise<TrialRecord> {
    const { ledger, launch } = this.parts;
    if (ledger.trial) return ledger.trial;
    const version = await versionIn(program === JOINED ? launch.joined : join(launch.releases, program));
    return { version: version ?? 'unknown', attempt: 0, count: 1, had: ['kubelet'], earlier: JOINED };
  }

  async #prove(choice: Choice, trial: TrialRecord, signal: AbortSignal): Promise<void> {
    const { launch, ledger, progress, times } = this.parts;
    const missing = await this.#watch(trial.had, times, signal);
    if (signal.aborted) return;
    if (missing.length > 0) {
      await writeChoice(launch.releases, { ...choice, stage: 'doubted', detail: missing.join(',') });
      return launch.restart();
    }
    await ledger.recordTrial({ ...trial, count: 0 });
    const rest = { ...choice, stage: 'probation', detail: undefined } as const;
    await writeChoice(launch.releases, rest);
    progress.set({ phase: 'current' });
    this.#restOn(rest);
  }

  /** Gives the reason not to try the release again, if there is one. */
  async #blame({ stage, detail }: Choice, trial: TrialRecord, signal: AbortSignal): Promise<string | undefined> {
    const isLast = trial.count >= MOST_TRIALS;
    if (stage === 'failed') return detail ?? 'it ended';
    if (stage !== 'doubted') return isLast ? `${MOST_TRIALS} trials of it were cut short` : undefined;

    // The release is to blame only for what this version gets back. The rest was an outage.
    const lacked = detail?.split(',') ?? [];
    const stillMissing = await this.#watch(lacked, { ...this.parts.times, steadyMs: 0 }, signal);
    if (signal.aborted) return undefined;
    if (stillMissing.length === 0) return isLast || !areFickle(lacked) ? describeLack(lacked) : undefined;
    await this.parts.ledger.recordTrial({ ...trial, count: Math.max(0, trial.count - 1) });
    return undefined;
  }

  /** Gives what is still missing when there is a verdict. */
  async #watch(wanted: readonly string[], times: TrialTimes, signal: AbortSignal): Promise<string[]> {
    const { vitals, timing } = this.parts;
    const startedAt = monotonicNow();
    for (;;) {
      const missing = lacking(wanted, vitals());
      if (signal.aborted || judge(monotonicNow() - startedAt, missing, times, timing().grace) !== 'undecided') {
        return missing;
      }
      await sleep(timing().ping / 2, signal);
    }
  }

  #restOn(choice: Choice | undefined): void {
    this.rest = choice;
    this.changed.notify();
  }

  async #endProbation(signal: AbortSignal): Promise<void> {
    if (this.rest?.stage !== 'probation') return;
    await sleep(PROBATION_MS, signal);
    await this.#turns.take(async () => {
      if (signal.aborted || !this.rest) return;
      const rest = { ...this.rest, stage: 'settled', detail: undefined } as const;
      await writeChoice(this.parts.launch.releases, rest);
      this.rest = rest;
    });
  }
}
