// Many simulated leaders, each on an MQTT connection of its own, behind one link that can be cut.
import type { Socket } from 'node:net';
import { type Dial, dialDirectly } from '../../lib/net/dial.ts';
import { monotonicNow, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { sum } from '../figures.ts';
import { paced } from '../tasks.ts';
import { Leader, TIMING } from './leader.ts';
import type { SeededPool } from './seed.ts';

const PATIENCE_MS = 240_000;
const POLL_MS = 250;

export class Crowd implements AsyncDisposable {
  readonly leaders: readonly Leader[];
  readonly #life = new Scope();
  readonly #tasks: Promise<void>[] = [];
  readonly #sockets = new Set<Socket>();
  #isCut = false;

  constructor(pools: readonly SeededPool[]) {
    const dial: Dial = async (endpoint, signal) => {
      if (this.#isCut) throw new Error('the link is cut');
      const socket = await dialDirectly(endpoint, signal);
      this.#sockets.add(socket.on('close', () => this.#sockets.delete(socket)));
      return socket;
    };
    this.leaders = pools.map((pool) => new Leader(pool, dial));
  }

  get lapses(): number {
    return sum(this.leaders.map(({ lapses }) => lapses));
  }

  /** Pools start one after another, as a real fleet's did. It resolves once all are led and have said all they have to. */
  async gather(signal: AbortSignal): Promise<void> {
    const { signal: life } = this.#life;
    this.#tasks.push(this.#keepStepping(life));
    const everyMs = Math.max(40, TIMING.report / this.leaders.length);
    await paced(this.leaders, everyMs, async (leader) => void this.#tasks.push(leader.run(life)), signal);
    // A note is signed again on its second tick.
    await sleep(TIMING.report, signal);
    const hasSettled = new Set<Leader>();
    const isSettled = (leader: Leader): boolean =>
      hasSettled.has(leader) || (leader.leads && leader.isNoted && Boolean(hasSettled.add(leader)));
    if (Number.isNaN(await this.untilAll(isSettled, signal))) {
      const count = this.leaders.length;
      throw new Error(
        `only ${hasSettled.size} of ${count} pools settled. Is the machine quiet, and "ulimit -n" above ${count + 100}?`,
      );
    }
  }

  /** How long it took until the goal held for every leader at once, or NaN if it never did. */
  async untilAll(goal: (leader: Leader) => boolean, signal: AbortSignal): Promise<number> {
    const start = monotonicNow();
    while (this.leaders.filter(goal).length < this.leaders.length) {
      if (monotonicNow() - start > PATIENCE_MS) return Number.NaN;
      await sleep(POLL_MS, signal);
      signal.throwIfAborted();
    }
    return monotonicNow() - start;
  }

  /** Closes every connection, and fails new ones until `restore`. */
  cut(): void {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  restore(): void {
    this.#isCut = false;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#life.abort();
    await Promise.all(this.#tasks);
  }

  async #keepStepping(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      for (const leader of this.leaders) leader.step();
      await sleep(TIMING.ping / 5, signal);
    }
  }
}
