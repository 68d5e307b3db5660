// How badly the cloud's services are behaving.
import { world } from '../engine/world.ts';

/** Each is a probability, or a number of milliseconds. */
export class Weather {
  /** Of a message or an event. */
  loss = 0;
  repeats = 0;
  /** Up to this much, for each by itself, which reorders them. */
  delayMs = 0;
  /** Of a call to a service: it is refused, or it is done and the answer is lost. */
  throttling = 0;
  latencyMs = 0;
  /** Of an invocation, at any one of its steps. */
  crashes = 0;
  /** By how much a function's clock may be off. */
  skewMs = 0;

  /** Hands over a message no times, once or twice. */
  carry(deliver: () => void): void {
    const { noise, director } = world;
    const copies = noise.chance(this.loss) ? 0 : noise.chance(this.repeats) ? 2 : 1;
    if (copies !== 1) world.reached.add(copies === 0 ? 'a lost message' : 'a repeated message');
    for (let copy = 0; copy < copies; copy++) {
      director.after(noise.between(1, 20) + (this.delayMs + copy * 20_000) * noise.next() ** 2, deliver);
    }
  }

  /** A call from the current process to a service. It can crash before the call has its effect, or after. */
  async call<T>(what: string, effect: () => T | Promise<T>): Promise<T> {
    const { noise, current } = world;
    if (!current.step()) return new Promise(() => {});
    await world.sleep(noise.between(1, 10 + this.latencyMs));
    const fails = noise.chance(this.throttling);
    if (fails) world.reached.add('a throttled call');
    if (fails && noise.chance(0.7)) throw new Error(`${what} was throttled`);
    const result = await effect();
    current.step();
    await world.sleep(noise.between(1, 5 + this.latencyMs));
    if (fails) throw new Error(`${what} timed out`);
    return result;
  }
}
