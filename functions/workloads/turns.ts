// How many nodes may change at once, and which go next.
import type { NodeView } from './nodes.ts';

/** A percentage is rounded up. Undefined for what is no limit that a rollout could keep. */
export function limitOf(maxUnavailable: number | string, reachable: number): number | undefined {
  if (typeof maxUnavailable === 'number') return maxUnavailable >= 1 ? maxUnavailable : undefined;
  const percent = Number(/^(\d+)%$/.exec(maxUnavailable)?.[1]);
  return percent >= 1 && percent <= 100 ? Math.max(1, Math.ceil((percent * reachable) / 100)) : undefined;
}

/** Fills the places that are free. No pool gives a second node while another could give its first. */
export function nextTurns<T extends NodeView>(candidates: readonly T[], busy: readonly T[], limit: number): T[] {
  const given = new Map<string | undefined, number>();
  const rankOf = ({ pool }: NodeView): number => {
    const rank = given.get(pool) ?? 0;
    given.set(pool, rank + 1);
    return rank;
  };
  for (const node of busy) rankOf(node);
  return candidates
    .map((node) => ({ node, rank: rankOf(node) }))
    .sort((a, b) => a.rank - b.rank)
    .slice(0, Math.max(0, limit - busy.length))
    .map(({ node }) => node);
}
