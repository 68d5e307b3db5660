// In a metered pool the cloud renews every Lease, so a Lease cannot show that a node reaches the API server.
// The node's own signed heartbeat says so in its place.
import { isMetered } from '../../lib/protocol/roster.ts';
import { timingFor } from '../../lib/protocol/timing.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import type { Platform } from '../platform/ports.ts';
import { LEASES } from '../pools/items.ts';
import { type Cluster, type Pool, poolKey } from '../registry/items.ts';

/** Of these nodes, those of metered pools that have just said that their uplink works. */
export type FindRiders = (names: readonly string[]) => Promise<ReadonlySet<string>>;

export function ridersIn(
  { table, now }: Pick<Platform, 'table' | 'now'>,
  cluster: Pick<Cluster, 'name' | 'graceSeconds'>,
  pools: readonly Pool[],
): FindRiders {
  const { tickLife } = timingFor(cluster.graceSeconds);
  const metered = pools.filter(({ settings }) => isMetered(settings));
  return async (names) => {
    const [asked, riders] = [new Set(names), new Set<string>()];
    const concerned = metered.filter(({ members }) => members.some(({ node }) => asked.has(node)));
    await forEachLimited(concerned, 16, async (pool) => {
      const beats = (await table.get(LEASES, poolKey(cluster.name, pool.name)))?.value.beats ?? [];
      for (const { node, uplink, acceptedAt } of beats) {
        if (uplink && now() - acceptedAt < tickLife) riders.add(node);
      }
    });
    return riders;
  };
}
