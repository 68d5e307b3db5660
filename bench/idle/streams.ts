// Turns one direction of a TCP connection back into its bytes, and those into records or frames.
import type { Segment } from './packets.ts';

export class Reassembly {
  #next = 0;
  #early: Segment[] = [];

  /** Gives the bytes that now follow on. A segment that was sent twice gives none the second time. */
  push(segment: Segment): Buffer {
    if (segment.opens) this.#next = (segment.seq + 1) >>> 0;
    const ahead = ({ seq }: Segment): number => (seq - this.#next) | 0;
    const waiting = [...this.#early, segment].sort((a, b) => ahead(a) - ahead(b));
    const ready: Buffer[] = [];
    this.#early = [];
    for (const each of waiting.filter(({ payload }) => payload.length > 0)) {
      const fresh = ahead(each) > 0 ? undefined : each.payload.subarray(-ahead(each));
      if (!fresh) this.#early.push(each);
      else ready.push(fresh);
      this.#next = (this.#next + (fresh?.length ?? 0)) >>> 0;
    }
    return Buffer.concat(ready);
  }
}

/** The length of the frame that these bytes begin, or undefined if its header is not all there. */
export type Measure = (bytes: Buffer) => number | undefined;

export class Frames {
  #held = Buffer.alloc(0);

  constructor(private readonly measure: Measure) {}

  *push(bytes: Buffer): Generator<Buffer> {
    this.#held = Buffer.concat([this.#held, bytes]);
    for (;;) {
      const length = this.measure(this.#held);
      if (length === undefined || length > this.#held.length) return;
      const frame = this.#held.subarray(0, length);
      this.#held = this.#held.subarray(length);
      yield frame;
    }
  }
}
