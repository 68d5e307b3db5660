// Where this node stands, as its note says it, and the cloud's time, by which that is dated and windows are judged.
import { MAX_UPGRADE_REASON, type UpgradeNote } from '../../lib/protocol/notes/upgrade.ts';
import type { Pulse } from '../../lib/protocol/pulse.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { monotonicNow, Notifier } from '../../lib/runtime/tasks.ts';

export type Step = Omit<UpgradeNote, 'running' | 'since'>;

export class Progress {
  /** Also at each pulse. */
  readonly changed = new Notifier();
  #note: UpgradeNote;
  #heard: { readonly pulse: Pulse; readonly issuedAt: number } | undefined;

  constructor(
    running: string,
    private readonly log: Logger,
  ) {
    this.#note = { running, phase: 'current' };
  }

  get note(): UpgradeNote {
    return this.#note;
  }

  get pulse(): Pulse | undefined {
    return this.#heard?.pulse;
  }

  /** The cloud's time now, if it was heard within so long. */
  tick(withinMs = Number.POSITIVE_INFINITY): number | undefined {
    if (!this.#heard) return undefined;
    const ageMs = monotonicNow() - this.#heard.issuedAt;
    return ageMs < withinMs ? this.#heard.pulse.tick + Math.round(ageMs) : undefined;
  }

  readonly hear = (pulse: Pulse, issuedAt: number): void => {
    this.#heard = { pulse, issuedAt };
    // A node that only runs what it should has nothing to date, and its note then stays the same across restarts.
    if (this.#note.wanted) this.#note = { ...this.#note, since: this.#note.since ?? pulse.tick };
    this.changed.notify();
  };

  set({ phase, wanted, attempt, reason }: Step): void {
    const held = this.#note;
    const since = phase === held.phase && wanted === held.wanted ? held.since : this.tick();
    const step = { phase, wanted, attempt, reason: reason?.slice(0, MAX_UPGRADE_REASON) };
    const note = { running: held.running, ...step, since };
    if (JSON.stringify(note) === JSON.stringify(held)) return;
    this.#note = note;
    this.log[phase === 'failed' ? 'error' : 'info']({ running: held.running, ...step }, "the agent's upgrade");
    this.changed.notify();
  }
}
