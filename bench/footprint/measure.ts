// Measures each agent at rest, and then through the reference workload, beside a Node.js that does nothing.
import { join } from 'node:path';
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';
import { Child } from '../../local/cluster/child.ts';
import { layoutOf } from '../../local/fleet/layout.ts';
import type { Run } from '../benchmark.ts';
import { nodesOf, untilWhole } from '../fleet/pool.ts';
import { compareReplicas, settle } from '../traffic/measure.ts';
import type { Stage } from '../traffic/stage.ts';
import { type Audience, withAudience } from '../watch/audience.ts';
import { REFERENCE } from '../workload/phases.ts';
import { withWorkload } from '../workload/workload.ts';
import { restartAsServices } from './service.ts';
import { type Usage, usageOf } from './usage.ts';

const SETTLE_MS = 30_000;
export const IDLE_MS = 60_000;

export interface Idle {
  /** At the end of the quiet time. */
  readonly usage: Usage;
  /** As shares of one core. */
  readonly cpu: number;
  readonly childrenCpu: number;
}

export interface Footprint {
  readonly name: string;
  readonly idle: Idle;
  /** At the end of each phase. */
  readonly phases: Readonly<Record<string, Usage>>;
  /** Over the whole life of the process. */
  readonly peakMb: number;
}

export interface FootprintFigures {
  readonly agents: readonly Footprint[];
  readonly bare: Footprint;
  /** Comparisons in which an agent's replica was not the API server's. */
  readonly unequal: number;
}

class Subject {
  readonly #phases: Record<string, Usage> = {};
  #idle: Idle | undefined;

  constructor(
    private readonly name: string,
    private readonly pid: number | undefined,
  ) {}

  async rest(signal: AbortSignal): Promise<void> {
    const [before, start] = [await usageOf(this.pid), monotonicNow()];
    await sleep(IDLE_MS, signal);
    signal.throwIfAborted();
    const [usage, ms] = [await usageOf(this.pid), monotonicNow() - start];
    const share = (of: 'cpuMs' | 'childrenCpuMs'): number => (usage[of] - before[of]) / ms;
    this.#idle = { usage, cpu: share('cpuMs'), childrenCpu: share('childrenCpuMs') };
  }

  async note(phase: string): Promise<void> {
    this.#phases[phase] = await usageOf(this.pid);
  }

  async footprint(): Promise<Footprint> {
    if (!this.#idle) throw new Error(`${this.name} was not measured at rest`);
    return { name: this.name, idle: this.#idle, phases: this.#phases, peakMb: (await usageOf(this.pid)).peakMb };
  }
}

/** After each phase kube-proxy lists everything, as it does when it starts. Gives how many such lists were wrong. */
async function runPhases(stage: Stage, subjects: readonly Subject[]): Promise<number> {
  const { workload, progress, signal } = stage;
  let unequal = 0;
  for (const { name, summary, prepare, run } of workload.phases) {
    progress(`Measuring ${name}: ${summary}`);
    await prepare?.(signal);
    await run(signal);
    await settle(stage);
    unequal += (await compareReplicas(stage)).unequal.length;
    for (const subject of subjects) await subject.note(name);
  }
  return unequal;
}

export async function measureFootprints(run: Run): Promise<FootprintFigures> {
  const { fleet, progress } = run;
  await restartAsServices(run);
  await using empty = new Child({
    name: 'Node.js alone',
    command: process.execPath,
    args: ['--eval', 'setInterval(() => {}, 2 ** 30)'],
    logPath: join(layoutOf(fleet.dir).logs, 'bare-node.log'),
  });
  const measure = async (audience: Audience, signal: AbortSignal): Promise<FootprintFigures> => {
    progress('Measuring the agents at rest');
    await sleep(SETTLE_MS, signal);
    const leader = await untilWhole(fleet, signal);
    const bare = new Subject('Node.js alone', empty.pid);
    const agents = nodesOf(fleet).map(
      (node) => new Subject(`${node.name} (${node === leader ? 'leader' : 'follower'})`, node.agentPid),
    );
    const subjects = [...agents, bare];
    await Promise.all(subjects.map((subject) => subject.rest(signal)));
    const unequal = await withWorkload(
      fleet,
      { scale: REFERENCE, tidy: false },
      (workload, until) => runPhases({ ...run, audience, workload, signal: until }, subjects),
      signal,
    );
    return { agents: await Promise.all(agents.map((each) => each.footprint())), bare: await bare.footprint(), unequal };
  };
  return await withAudience(fleet, measure, run.signal);
}
