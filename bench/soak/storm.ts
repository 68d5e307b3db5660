// Deals each pool its faults, and ends them all.
import { runTogether, sleep } from '../../lib/runtime/tasks.ts';
import type { Progress } from '../../local/cluster/wait.ts';
import type { DevFleet, DevNode } from '../../local/fleet/dev-fleet.ts';
import { type Action, faultsFor, type Step } from './faults.ts';
import { Random } from './random.ts';
import type { Reach } from './reach.ts';

const ACTS: Readonly<Record<Action, (node: DevNode) => unknown>> = {
  cut: ({ uplink }) => uplink.cut(),
  restore: ({ uplink }) => uplink.restore(),
  strand: ({ uplink }) => uplink.strand(),
  kill: (node) => node.kill(),
  freeze: (node) => node.freeze(),
  start: (node) => node.start(),
};

export interface Pool {
  readonly members: readonly string[];
  /** It is cut off like any other, but never killed, so that growth can show. */
  readonly spared: string;
}

export class Storm {
  readonly dealt = new Map<Action, number>();

  constructor(
    private readonly fleet: DevFleet,
    private readonly reach: Reach,
    private readonly progress: Progress,
  ) {}

  run(pools: readonly Pool[], random: Random, signal: AbortSignal): Promise<void> {
    const tasks = pools.map(({ members, spared }) => {
      const faults = faultsFor(members, spared, new Random(random.whole(1, 2 ** 30)));
      return async (until: AbortSignal): Promise<void> => {
        for (const step of faults) {
          await sleep(step.pause * this.fleet.graceSeconds * 1000, until);
          if (until.aborted) return;
          await this.#take(step);
        }
      };
    });
    return runTogether(tasks, signal);
  }

  async end(): Promise<void> {
    const { cut, off } = this.reach.plight;
    if (cut.size > 0) await this.#take({ action: 'restore', nodes: [...cut] });
    if (off.size > 0) await this.#take({ action: 'start', nodes: [...off] });
  }

  async #take(step: Step): Promise<void> {
    const { action, nodes } = step;
    // A start would hide it.
    const lost = this.fleet.nodeNames.find(
      (name) => !this.reach.plight.off.has(name) && !this.fleet.node(name).agentPid,
    );
    if (lost) throw new Error(`the agent of ${lost} has ended by itself`);
    this.progress(`${action} ${nodes.join(' ')}`);
    this.dealt.set(action, (this.dealt.get(action) ?? 0) + 1);
    // A node is off from the first moment of a kill, and until the last of a start.
    if (action !== 'start') this.reach.note(step, Date.now());
    await Promise.all(nodes.map((name) => ACTS[action](this.fleet.node(name))));
    if (action === 'start') this.reach.note(step, Date.now());
  }
}
