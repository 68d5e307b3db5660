// What the node must remember about upgrades across restarts: whom it trusts, the newest list, and what has failed.
import { join } from 'node:path';
import { z } from 'zod';
import { ProtocolError, parseJson } from '../../lib/protocol/envelope.ts';
import { type OpenedAgentList, openAgentList } from '../../lib/protocol/releases/agent-list.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Turns } from '../../lib/runtime/turns.ts';

const KEPT_FAILURES = 16;

/** `attempt` is the assignment's, which rises when an operator asks for a retry. */
const candidateSchema = z.object({ version: z.string(), attempt: z.int() });
export type Candidate = z.infer<typeof candidateSchema>;

const trialSchema = candidateSchema.extend({
  /** How many trials of this candidate have begun, less those that an outage spoiled. */
  count: z.int(),
  /** What the old version could do. */
  had: z.array(z.string()),
  /** The old version's own fallback. */
  earlier: z.string(),
});
export type TrialRecord = z.infer<typeof trialSchema>;

/** Old and new versions take turns at this file, so fields may be added, and unknown ones are kept. */
const ledgerSchema = z.looseObject({
  format: z.literal(1),
  /** For each key that was rotated away, the one that took its place. */
  successors: z.record(z.string(), z.string()),
  newest: z.object({ sequence: z.int(), signer: z.string() }).optional(),
  trial: trialSchema.optional(),
  failures: z.array(candidateSchema.extend({ reason: z.string() })),
});
type Entries = z.infer<typeof ledgerSchema>;

export function isSameCandidate(a: Candidate, b: Candidate): boolean {
  return a.version === b.version && a.attempt === b.attempt;
}

export class Ledger {
  readonly #turns = new Turns();

  private constructor(
    private readonly path: string,
    private entries: Entries,
  ) {}

  static async open(stateDir: string, log: Logger): Promise<Ledger> {
    const path = join(stateDir, 'upgrades.json');
    const stored = await readIfPresent(path);
    try {
      if (stored) return new Ledger(path, parseJson(stored, ledgerSchema));
    } catch (error) {
      log.warn({ path, reason: messageOf(error) }, 'the record of upgrades is damaged, and starts again');
    }
    return new Ledger(path, { format: 1, successors: {}, failures: [] });
  }

  get trial(): TrialRecord | undefined {
    return this.entries.trial;
  }

  /** Throws a `ProtocolError` unless a pinned key, or its successor, signed the list, and no later list was accepted. */
  async accept(bytes: Buffer, pinned: readonly string[]): Promise<OpenedAgentList> {
    const { successors, newest } = this.entries;
    const inForce = pinned.map((key) => successors[key] ?? key);
    const opened = openAgentList(bytes, inForce);
    const { sequence } = opened.list;
    const [signer = ''] = opened.pinned;
    // Pinning another key in place of a stolen one also frees the node of the thief's sequence.
    const floor = newest && inForce.includes(newest.signer) ? newest.sequence : 0;
    if (sequence < floor) throw new ProtocolError(`list ${sequence} is older than list ${floor}, which came before it`);
    if (sequence === newest?.sequence && signer === newest.signer) return opened;

    const retired = inForce.filter((key) => !opened.pinned.includes(key));
    const moved = Object.entries(successors).map(([from, to]) => [from, retired.includes(to) ? signer : to]);
    const all = Object.fromEntries([...moved, ...retired.map((key) => [key, signer])]);
    await this.#save(() => ({ successors: all, newest: { sequence, signer } }));
    return opened;
  }

  failureOf(candidate: Candidate): string | undefined {
    return this.entries.failures.find((failure) => isSameCandidate(failure, candidate))?.reason;
  }

  recordFailure({ version, attempt }: Candidate, reason: string): Promise<void> {
    return this.#save(({ failures }) => {
      const others = failures.filter((failure) => failure.version !== version);
      return { failures: [...others, { version, attempt, reason }].slice(-KEPT_FAILURES) };
    });
  }

  recordTrial(trial: TrialRecord): Promise<void> {
    return this.#save(() => ({ trial }));
  }

  #save(change: (entries: Entries) => Partial<Entries>): Promise<void> {
    return this.#turns.take(async () => {
      const entries = { ...this.entries, ...change(this.entries) };
      await writeAtomically(this.path, JSON.stringify(entries));
      this.entries = entries;
    });
  }
}
