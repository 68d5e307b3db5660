// What the updater's tasks share.
import type { Logger } from '../../lib/runtime/log.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import { Turns } from '../../lib/runtime/turns.ts';
import type { ClusterPort, Link } from './ports.ts';

const EVENTS = ['list_accepted', 'refused', 'replay_ignored', 'rolled_back', 'step_failed'] as const;
export type UpdaterEvent = (typeof EVENTS)[number];

/** A notifier that remembers. A change that came while its task was busy ends that task's next wait at once. */
export class Bell {
  readonly #notifier = new Notifier();
  #rung = false;

  readonly ring = (): void => {
    this.#rung = true;
    this.#notifier.notify();
  };

  /** Returns whether it has rung. */
  async wait(signal: AbortSignal, timeoutMs?: number): Promise<boolean> {
    const rung = await this.#notifier.until(() => this.#rung, signal, timeoutMs);
    this.#rung = false;
    return rung;
  }
}

export class Context {
  /** Asks for a step. */
  readonly news = new Bell();
  /** Keeps the collector from deleting a file between its being stored and its being named. */
  readonly blobTurns = new Turns();
  readonly #problems = new Map<string, string>();

  constructor(
    readonly cluster: ClusterPort,
    readonly link: Link,
    readonly log: Logger,
    readonly count: (event: UpdaterEvent) => void,
  ) {}

  get problems(): string[] {
    return [...this.#problems.values()];
  }

  /** Each task has one problem at a time, which is reported until the task clears it. */
  setProblem(task: string, problem: string | undefined): void {
    if (this.#problems.get(task) === problem) return;
    if (problem === undefined) this.#problems.delete(task);
    else this.#problems.set(task, problem);
    this.log[problem ? 'warn' : 'info']({ task }, problem ?? 'the problem has passed');
    this.news.ring();
  }
}
