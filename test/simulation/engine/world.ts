// One run: virtual time, and the processes that live in it. Events run one at a time, each with all the promises that it
// settles. Processes meet only through events, so whatever code is running belongs to the event's process.

import { Random } from '../../../bench/soak/random.ts';
import { Agenda } from './agenda.ts';
import { Network } from './network.ts';
import { Process, Timer } from './process.ts';

/** The true date at the start of every run. */
export const START = Date.UTC(2030, 0, 1);

export interface Violation {
  /** In the words of the documentation. */
  readonly promise: string;
  readonly detail: string;
}

export interface Line {
  readonly at: number;
  readonly who: string;
  readonly text: string;
}

export class World {
  now = 0;
  events = 0;
  /** For the story: who is there, and what befalls them. */
  readonly random: Random;
  /** For delays, losses and the product's own jitter. It is apart, so that a change to the product keeps a seed's story. */
  readonly noise: Random;
  readonly network = new Network(this);
  /** Runs the scenario and the services that never die. */
  readonly director = new Process(this, 'world');
  current = this.director;
  violation: Violation | undefined;
  /** A quiet program takes few steps, so a crash that the storm set up would otherwise come long after it. */
  isCalm = false;
  /** What a run got to do, so that one which tests nothing can be told from one which passes. */
  readonly reached = new Set<string>();
  readonly #agenda = new Agenda<Timer>();
  #added = 0;
  #isOver = false;

  /** Lines are added to `trace`, which changes nothing else in the run. */
  constructor(
    seed: number,
    readonly trace?: Line[],
  ) {
    this.random = new Random(seed);
    this.noise = new Random(~seed);
  }

  schedule(owner: Process, at: number, run: () => void): Timer {
    const timer = new Timer(owner, at, this.#added++, run);
    this.#agenda.add(timer);
    return timer;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.current.after(ms, resolve));
  }

  note(who: string, text: string): void {
    this.trace?.push({ at: this.now, who, text });
  }

  /** Ends the run. */
  fail(promise: string, detail: string): void {
    this.violation ??= { promise, detail };
    this.#isOver = true;
  }

  readonly failWith = (error: unknown): void =>
    this.fail('nothing fails unhandled', error instanceof Error ? (error.stack ?? error.message) : String(error));

  async run(scenario: () => Promise<void>): Promise<void> {
    world = this;
    this.director.start(async () => {
      await scenario();
      this.#isOver = true;
    });
    process.on('unhandledRejection', this.failWith);
    await new Promise<void>((resolve) => {
      // A tick that a microtask asks for runs once there are no microtasks left, and needs no turn of the event loop.
      const settled = Promise.resolve();
      const afterPromises = (): void => process.nextTick(advance);
      const advance = (): void => void (this.#runNext() ? settled.then(afterPromises) : setImmediate(resolve));
      setImmediate(advance);
    });
    process.off('unhandledRejection', this.failWith);
  }

  #runNext(): boolean {
    while (!this.#isOver) {
      const timer = this.#agenda.take();
      if (!timer) this.fail('the scenario ends', 'nothing is left to happen');
      if (!timer?.run || !timer.owner.isAlive) continue;
      this.now = timer.at;
      if (timer.owner.frozenUntil > this.now) {
        this.schedule(timer.owner, timer.owner.frozenUntil, () => timer.run?.());
        continue;
      }
      this.current = timer.owner;
      this.events++;
      try {
        timer.run();
      } catch (error) {
        this.failWith(error);
      }
      return true;
    }
    return false;
  }
}

/** The run that is under way. The stand-ins for clocks and sockets have no other way to it. */
export let world = new World(0);
