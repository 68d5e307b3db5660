// A process in a run: its clocks, its timers, and the ways in which it can stop.
import type { World } from './world.ts';

export class Timer {
  constructor(
    readonly owner: Process,
    readonly at: number,
    readonly order: number,
    /** Undefined once it is cancelled. */
    public run: (() => void) | undefined,
  ) {}

  unref(): this {
    return this;
  }

  /** Only a download asks for this, and here that comes in one piece. */
  refresh(): this {
    return this;
  }
}

export class Process {
  isAlive = true;
  /** It runs nothing until then, though its clocks go on. */
  frozenUntil = 0;
  /** How many more steps it takes before it crashes. */
  fuse = Number.POSITIVE_INFINITY;
  /** Of its monotonic clock. */
  rate = 1;
  wallClockError = 0;
  /** Called when it dies. With `power`, its machine went too, and nobody is told. */
  readonly onDeath = new Set<(cause: 'crash' | 'power') => void>();
  readonly #startedAt: number;

  constructor(
    private readonly world: World,
    readonly name: string,
    readonly host = name,
  ) {
    this.#startedAt = world.now;
  }

  get monotonicNow(): number {
    return (this.world.now - this.#startedAt) * this.rate;
  }

  after(ms: number, run: () => void): Timer {
    return this.world.schedule(this, this.world.now + ms, run);
  }

  every(ms: number, run: () => void, firstMs = ms): void {
    const repeat = (): void => {
      this.after(ms, repeat);
      run();
    };
    this.after(firstMs, repeat);
  }

  /** It is a violation for `main` to throw. */
  start(main: () => Promise<unknown>): void {
    this.after(0, () => void main().catch((error: unknown) => this.isAlive && this.world.failWith(error)));
  }

  /** Comes before each thing that it does to the outside. Returns whether it lives to do it. */
  step(): boolean {
    if (this.fuse-- <= 0 && !this.world.isCalm) this.die('crash');
    return this.isAlive;
  }

  die(cause: 'crash' | 'power'): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    this.world.note(this.name, cause === 'crash' ? 'crashes' : 'loses power');
    for (const listener of this.onDeath) listener(cause);
  }
}
