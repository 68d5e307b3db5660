// The whole fleet at a glance: a mark for each pool, always in the same place. The list of pools says the same.
import type { JSX } from 'preact';
import type { PoolRow } from '../../overview.ts';
import { counted, number } from '../format.ts';
import { href, poolHref } from '../route.ts';
import { Sign } from './badge.tsx';
import { HEALTH, keyOfPool } from './standing.tsx';

const ORDER = ['dark', 'critical', 'warning', 'healthy', 'empty'] as const;

export function PoolMap({ pools }: { readonly pools: readonly PoolRow[] }): JSX.Element {
  const cell = Math.max(7, Math.min(26, Math.floor(Math.sqrt(52_000 / pools.length))));
  const counts = ORDER.map((health) => ({ health, count: pools.filter((pool) => pool.health === health).length }));
  return (
    <div class="inset">
      <div class="map" style={{ '--cell': `${cell}px` }} aria-hidden="true">
        {pools.map((pool) => (
          // biome-ignore lint/a11y/useAnchorContent: for a pointer only; the links below lead to the same pools
          <a
            key={keyOfPool(pool)}
            class={HEALTH[pool.health].tone}
            href={poolHref(pool.cluster, pool.name)}
            title={`${keyOfPool(pool)}: ${pool.health}, ${counted(pool.nodes.all, 'node')}`}
            tabIndex={-1}
          />
        ))}
      </div>
      <div class="tags">
        {counts.map(
          ({ health, count }) =>
            count > 0 && (
              <a key={health} class="badge key" href={href(['pools'], { show: health })}>
                <Sign tone={HEALTH[health].tone} /> {number(count)} {health}
              </a>
            ),
        )}
      </div>
    </div>
  );
}
