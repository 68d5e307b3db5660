// The faults that a seed deals to one pool, one after another.
import type { Random } from './random.ts';

/** `freeze` is a power cut that closes no connection, and `strand` a NAT that forgets them all. */
export type Action = 'cut' | 'restore' | 'strand' | 'kill' | 'freeze' | 'start';

export interface Step {
  readonly action: Action;
  readonly nodes: readonly string[];
}

export interface Plight {
  readonly cut: ReadonlySet<string>;
  readonly off: ReadonlySet<string>;
}

export const UNHARMED: Plight = { cut: new Set(), off: new Set() };

export function after({ cut, off }: Plight, { action, nodes }: Step): Plight {
  const changed = (held: ReadonlySet<string>, adds: boolean, removes: boolean): ReadonlySet<string> =>
    new Set([...held, ...(adds ? nodes : [])].filter((node) => !removes || !nodes.includes(node)));
  return {
    cut: changed(cut, action === 'cut', action === 'restore'),
    off: changed(off, action === 'kill' || action === 'freeze', action === 'start'),
  };
}

/** Repairs are likelier than faults, so that a pool is seldom all broken for long. */
function choices(members: readonly string[], spared: string, { cut, off }: Plight): Step[] {
  const odds = (weight: number, action: Action, ...nodes: string[]): Step[] => Array(weight).fill({ action, nodes });
  const linked = members.filter((node) => !cut.has(node));
  return [
    ...members.flatMap((node) => [
      ...(cut.has(node) ? odds(4, 'restore', node) : [...odds(3, 'cut', node), ...odds(1, 'strand', node)]),
      ...(off.has(node) ? odds(5, 'start', node) : []),
      ...(off.has(node) || node === spared ? [] : [...odds(2, 'kill', node), ...odds(1, 'freeze', node)]),
    ]),
    ...(linked.length > 1 ? odds(1, 'cut', ...linked) : []),
    ...(cut.size > 1 ? odds(4, 'restore', ...cut) : []),
  ];
}

/**
 * Each comes with the pause before it, in grace periods. That is never under a half, which is what a failover takes:
 * nothing promises that a pool which loses each new leader at once keeps its cut-off nodes Ready.
 */
export function* faultsFor(
  members: readonly string[],
  spared: string,
  random: Random,
): Generator<Step & { readonly pause: number }, never> {
  for (let plight = UNHARMED; ; ) {
    const step = random.pick(choices(members, spared, plight));
    plight = after(plight, step);
    yield { ...step, pause: random.between(0.5, 1.5) };
  }
}
