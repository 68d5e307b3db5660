// Frees dead Buffers sooner than V8 would. They lie outside its heap, so it lets tens of megabytes of them pile up, and
// what the process has once taken from the system it seldom gives back. It does nothing without engine.ts.

const MEGABYTE = 1024 * 1024;
const YOUNG_STEP = MEGABYTE;
/** A full collection takes longer with a larger replica, so that gets fewer of them. */
const OLD_STEP = { least: 3 * MEGABYTE, share: 1 / 8 };

export class Reclaimer {
  /** What was held after the last collection of each kind, or less if less has been seen since. */
  #afterYoung = 0;
  #afterFull = 0;

  constructor(
    private readonly collect: (type: 'minor' | 'major') => void,
    private readonly heldBytes: () => number,
  ) {}

  /** For work whose Buffers die at once. It takes about a millisecond. */
  young(): void {
    const held = this.heldBytes();
    this.#afterYoung = Math.min(this.#afterYoung, held);
    if (held < this.#afterYoung + YOUNG_STEP) return;
    this.collect('minor');
    this.#afterYoung = this.heldBytes();
  }

  /** For work that also drops Buffers which have lived for long. */
  all(): void {
    this.young();
    this.#afterFull = Math.min(this.#afterFull, this.#afterYoung);
    if (this.#afterYoung < this.#afterFull + Math.max(OLD_STEP.least, this.#afterFull * OLD_STEP.share)) return;
    this.collect('major');
    this.#afterFull = this.#afterYoung = this.heldBytes();
  }
}

// Node.js 20 takes any argument to mean the young generation.
export const reclaim = new Reclaimer(
  (type) => (type === 'minor' ? globalThis.gc?.({ type }) : globalThis.gc?.()),
  () => (globalThis.gc ? process.memoryUsage().arrayBuffers : 0),
);
