// Which nodes ran and had a way to the cloud, and when. The soak knows that because it deals the faults.
import { after, type Plight, type Step, UNHARMED } from './faults.ts';

/** A node has a way by its pool while it or any other member that runs has an uplink. */
export type Way = 'uplink' | 'pool';

export class Reach {
  readonly #spells: { readonly from: number; readonly plight: Plight }[];

  constructor(
    private readonly pools: readonly (readonly string[])[],
    /** How long a node that has a way again may take to recover. */
    readonly recoveryMs: number,
  ) {
    this.#spells = [{ from: Number.NEGATIVE_INFINITY, plight: UNHARMED }];
  }

  get plight(): Plight {
    return this.#spells.at(-1)?.plight ?? UNHARMED;
  }

  note(step: Step, at: number): void {
    this.#spells.push({ from: at, plight: after(this.plight, step) });
  }

  /** Whether the node has had that way for long enough that all must be well with it. */
  isSettled(node: string, way: Way, at: number): boolean {
    const carriers = way === 'uplink' ? [node] : (this.pools.find((members) => members.includes(node)) ?? []);
    const first = this.#spells.findLastIndex(({ from }) => from <= at - this.recoveryMs);
    return this.#spells
      .slice(first)
      .filter(({ from }) => from <= at)
      .every(({ plight: { cut, off } }) => !off.has(node) && carriers.some((one) => !off.has(one) && !cut.has(one)));
  }
}
