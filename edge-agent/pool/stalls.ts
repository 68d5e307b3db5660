// A process that was frozen or swapped out reads late what has waited in its sockets, and must not take that for new.
import type { Timing } from '../../lib/protocol/timing.ts';

export class Stalls {
  #ranAt: number | undefined;
  #last: { readonly from: number; readonly until: number } | undefined;

  /** Call it at least once in each ping. */
  noteRunning(now: number, { peerSilence }: Timing): void {
    if (this.#ranAt !== undefined && now - this.#ranAt > peerSilence) this.#last = { from: this.#ranAt, until: now };
    this.#ranAt = now;
  }

  /** The earliest that a message which is read now can have arrived. */
  earliestArrival(now: number, timing: Timing): number {
    this.noteRunning(now, timing);
    return this.#last && now - this.#last.until < timing.ping ? this.#last.from : now;
  }
}
