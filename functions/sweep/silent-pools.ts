// Between sweeps, checks the pools that have stopped reporting: are they dark, or is only their way to IoT Core down?
import { forEachLimited, Scope } from '../../lib/runtime/tasks.ts';
import type { Platform } from '../platform/ports.ts';
import { type PoolInCluster, reconcilePool } from '../pools/reconcile.ts';
import { sightNodes } from '../pools/sightings.ts';
import type { ClusterAccess } from '../registry/cluster-access.ts';
import type { Cluster } from '../registry/items.ts';
import { findPool } from '../registry/lookup.ts';

/** The next check is asked for by then, so checks do not pile up on an API server that does not answer. */
const API_SERVER_MS = 10_000;

async function checkPool(platform: Platform, where: PoolInCluster, signal: AbortSignal): Promise<void> {
  using asking = new Scope(signal, API_SERVER_MS);
  const sight = (names: readonly string[]) => sightNodes(where.client, names, platform.now(), asking.signal);
  const members = where.pool.members.map(({ node }) => node);
  // While IoT Core is down every pool is silent. One fresh Lease settles it, so most cost a look at one node.
  const [first] = where.pool.members.filter(({ unproven }) => !unproven);
  const { takenAt, byName } = await sight(first ? [first.node] : []);
  if ([...byName.values()].some(({ freshUntil }) => takenAt < freshUntil)) return;
  await reconcilePool(platform, where, () => sight(members), signal);
}

export async function checkSilentPools(
  platform: Platform,
  access: ClusterAccess,
  cluster: Cluster,
  names: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const client = await access.client(cluster);
  // A failure is not retried: the lookout asks again sooner than the bus would.
  await forEachLimited(names, names.length, async (name) => {
    const pool = await findPool(platform.table, { cluster: cluster.name, name });
    if (pool) await checkPool(platform, { cluster, pool, client }, signal);
  }).catch((err: unknown) => platform.log.warn({ cluster: cluster.name, err }, 'could not check a silent pool'));
}
