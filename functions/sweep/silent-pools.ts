// Between sweeps, checks the pools that have stopped reporting: are they dark, or is only their way to IoT Core down?
import type { KubeClient } from '../../lib/kube/client.ts';
import { forEachLimited, Scope } from '../../lib/runtime/tasks.ts';
import type { Platform } from '../platform/ports.ts';
import { type PoolInCluster, reconcilePool } from '../pools/reconcile.ts';
import { sightNodes } from '../pools/sightings.ts';
import type { ClusterAccess } from '../registry/cluster-access.ts';
import type { Cluster, Pool } from '../registry/items.ts';
import { findPool } from '../registry/lookup.ts';

/** The next check is asked for by then, so checks do not pile up on an API server that does not answer. */
const API_SERVER_MS = 10_000;
/** Each takes a connection. While IoT Core is down every pool is silent, and is looked at again every 10 s. */
const GLANCES_AT_ONCE = 2;

/** One fresh Lease shows that a pool is not dark, so most cost a look at one node. Gives the others. */
async function doubtfulAmong(
  platform: Platform,
  client: KubeClient,
  pools: readonly Pool[],
  signal: AbortSignal,
): Promise<Pool[]> {
  using asking = new Scope(signal, API_SERVER_MS);
  const witnessOf = ({ members }: Pool): string | undefined => members.find(({ unproven }) => !unproven)?.node;
  const witnesses = pools.flatMap((pool) => witnessOf(pool) ?? []);
  const { takenAt, byName } = await sightNodes(client, witnesses, platform.now(), asking.signal, GLANCES_AT_ONCE);
  return pools.filter((pool) => takenAt >= (byName.get(witnessOf(pool) ?? '')?.freshUntil ?? 0));
}

async function checkPool(platform: Platform, where: PoolInCluster, signal: AbortSignal): Promise<void> {
  using asking = new Scope(signal, API_SERVER_MS);
  const members = where.pool.members.map(({ node }) => node);
  await reconcilePool(platform, where, () => sightNodes(where.client, members, platform.now(), asking.signal), signal);
}

export async function checkSilentPools(
  platform: Platform,
  access: ClusterAccess,
  cluster: Cluster,
  names: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const client = await access.client(cluster);
  try {
    const found = await Promise.all(names.map((name) => findPool(platform.table, { cluster: cluster.name, name })));
    const pools = found.filter((pool) => pool !== undefined);
    const doubtful = await doubtfulAmong(platform, client, pools, signal);
    await forEachLimited(doubtful, doubtful.length, (pool) => checkPool(platform, { cluster, pool, client }, signal));
  } catch (err) {
    // It is not retried: the lookout asks again sooner than the bus would.
    platform.log.warn({ cluster: cluster.name, err }, 'could not check a silent pool');
  }
}
