// Judges what Kubernetes and the cloud say of each node.
import type { Report } from './findings.ts';
import type { Reach } from './reach.ts';

export type Mark = 'NotReady' | 'dead' | 'dark';

export class Standing {
  /** The marks that were deserved. If there are none in a long run, the soak is looking in the wrong place. */
  readonly deserved = new Set<Mark>();
  readonly #lastFound = new Map<string, number>();

  constructor(
    private readonly reach: Reach,
    private readonly report: Report,
  ) {}

  /** A mark that stays is seen again and again, and is one finding. */
  see(node: string, mark: Mark, at: number): void {
    if (!this.reach.isSettled(node, 'pool', at)) {
      this.deserved.add(mark);
      return;
    }
    const key = `${node} is ${mark}`;
    const isNews = at - (this.#lastFound.get(key) ?? Number.NEGATIVE_INFINITY) > this.reach.recoveryMs;
    this.#lastFound.set(key, at);
    const way = this.reach.isSettled(node, 'uplink', at) ? 'its own uplink' : 'a way through its pool';
    if (isNews) this.report({ wrong: 'marked', detail: `${key}, though it runs and has ${way}` });
  }
}
