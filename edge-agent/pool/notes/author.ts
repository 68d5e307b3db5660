// Decides when this node has something new to sign, and dates it. No clock of the node's has a part in that.
import type { Note } from '../../../lib/protocol/notes/note.ts';
import type { Stamp } from '../../../lib/protocol/notes/statements.ts';

export class Author {
  #tick = 0;
  #doubtedUpTo: number | undefined;
  #written: { readonly note: Note; readonly stamp: Stamp } | undefined;
  #readIn: number | undefined;

  get tick(): number {
    return this.#tick;
  }

  hear(tick: number): void {
    this.#tick = Math.max(this.#tick, tick);
    this.#doubtedUpTo ??= tick;
  }

  /** The stamp of the note, and whether it is one that has not been signed yet. */
  stamp(note: Note): { readonly stamp: Stamp; readonly isNew: boolean } {
    const last = this.#written;
    // The process before this one may have signed on the first tick too, and with a higher count.
    const isDoubtful = last && last.stamp.tick <= (this.#doubtedUpTo ?? 0) && last.stamp.tick < this.#tick;
    if (last?.note === note && !isDoubtful) return { stamp: last.stamp, isNew: false };
    const stamp = { tick: this.#tick, count: last?.stamp.tick === this.#tick ? last.stamp.count + 1 : 0 };
    this.#written = { note, stamp };
    return { stamp, isNew: true };
  }

  /** Has the note signed again on the next tick. */
  doubt(): void {
    this.#doubtedUpTo = this.#tick;
  }

  /** True once in each period. A pool's members share `offset`, so their readings come together and share a message. */
  takesReading(periodMs: number, offset: number): boolean {
    const period = Math.floor((this.#tick + offset) / periodMs);
    if (this.#tick === 0 || period === this.#readIn) return false;
    this.#readIn = period;
    return true;
  }
}
