import { describe, expect, it } from 'vitest';
import { after, faultsFor, UNHARMED } from '../../../bench/soak/faults.ts';
import { Random } from '../../../bench/soak/random.ts';

function dealt(seed: number) {
  const faults = faultsFor(['a', 'b', 'c'], 'a', new Random(seed));
  return Array.from({ length: 200 }, () => faults.next().value);
}

describe("a pool's faults", () => {
  it('follow from the seed', () => {
    expect(dealt(1)).toEqual(dealt(1));
    expect(dealt(1)).not.toEqual(dealt(2));
  });

  it('are of every kind, and cut the spared node off but never stop it', () => {
    const met = (node: string) =>
      new Set(dealt(1).flatMap(({ action, nodes }) => (nodes.includes(node) ? action : [])));
    expect(met('a')).toEqual(new Set(['cut', 'restore', 'strand']));
    expect(met('b')).toEqual(new Set(['cut', 'restore', 'strand', 'kill', 'freeze', 'start']));
  });

  it('leave the pool now whole, and now dark', () => {
    let plight = UNHARMED;
    const plights = dealt(1).map((step) => (plight = after(plight, step)));
    expect(plights.some(({ cut, off }) => cut.size + off.size === 0)).toBe(true);
    expect(plights.some(({ cut }) => cut.size === 3)).toBe(true);
  });
});
