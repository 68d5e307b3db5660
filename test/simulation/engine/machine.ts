// A host at the edge with one program on it, and the faults that any such host can have.
import { Process } from './process.ts';
import type { Episode } from './storm.ts';
import { world } from './world.ts';

export abstract class Machine {
  process: Process | undefined;
  #outages = 0;

  /** A program that crashes is started again within `restartMs`, as systemd or kubelet would. */
  constructor(
    readonly name: string,
    private readonly restartMs: number,
  ) {
    world.network.edge.add(name);
  }

  protected abstract launch(process: Process): void;

  start(): void {
    if (this.#outages > 0 || this.process?.isAlive) return;
    const process = new Process(world, this.name);
    process.rate = world.noise.between(0.995, 1.005);
    process.onDeath.add(() => world.director.after(world.noise.between(100, this.restartMs), () => this.start()));
    this.process = process;
    this.launch(process);
  }

  /** Returns the way to switch it on again. */
  powerOff(): () => void {
    this.#outages++;
    this.process?.die('power');
    return () => {
      this.#outages--;
      this.start();
    };
  }

  crashSoon(): Episode {
    const steps = world.random.whole(0, 30);
    if (this.process) this.process.fuse = steps;
    return { what: `${this.name} will crash in ${steps} steps` };
  }

  freeze(ms: number): Episode {
    if (this.process) this.process.frozenUntil = Math.max(this.process.frozenUntil, world.now + ms);
    return { what: `${this.name} is frozen, so its clock will leap`, end: () => {} };
  }
}
