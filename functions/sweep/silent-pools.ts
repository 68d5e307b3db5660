// Between sweeps, checks the pools that have stopped reporting: are they dark, or is only their way to IoT Core down?
import { randomInt } from 'node:crypto';
import { forEachLimited, Scope } from '../../lib/runtime/tasks.ts';
import type { Platform } from '../platform/ports.ts';
import { type PoolInCluster, reconcilePool } from '../pools/reconcile.ts';
import { sightNodes } from '../pools/sightings.ts';
import type { ClusterAccess } from '../registry/cluster-access.ts';
import type { Cluster } from '../registry/items.ts';
import { findPool } from '../registry/lookup.ts';

/** The next check is asked for by then, so checks do not pile up on an API server that does not answer. */
const API_SERVER_MS = 10_000;
/** Each takes a connection. While IoT Core is down every pool is silent, and is looked at again every 10 s. */
const GLANCES_AT_ONCE = 2;

async function isDoubtful(platform: Platform, { pool, client }: PoolInCluster, signal: AbortSignal): Promise<boolean> {
  const witness = pool.members.find(({ unproven }) => !unproven)?.node;
  if (!witness) return true;
  const { takenAt, byName } = await sightNodes(client, [witness], platform.now(), signal);
  return takenAt >= (byName.get(witness)?.freshUntil ?? 0);
}

/**
 * One fresh Lease shows that a pool is not dark, so most cost a look at one node. Gives the others.
 * Those that it cannot look at in time are left for the next check, which starts somewhere else.
 */
async function doubtfulAmong(
  platform: Platform,
  pools: readonly PoolInCluster[],
  signal: AbortSignal,
): Promise<PoolInCluster[]> {
  using asking = new Scope(signal, API_SERVER_MS);
  const first = randomInt(Math.max(1, pools.length));
  const doubtful: PoolInCluster[] = [];
  await forEachLimited([...pools.slice(first), ...pools.slice(0, first)], GLANCES_AT_ONCE, async (where) => {
    if (await isDoubtful(platform, where, asking.signal)) doubtful.push(where);
  }).catch((err: unknown) => platform.log.warn({ cluster: pools[0]?.cluster.name, err }, 'could not look at a pool'));
  return doubtful;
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
    const pools = found.flatMap((pool) => (pool ? { cluster, pool, client } : []));
    const doubtful = await doubtfulAmong(platform, pools, signal);
    await forEachLimited(doubtful, doubtful.length, (where) => checkPool(platform, where, signal));
  } catch (err) {
    // It is not retried: the lookout asks again sooner than the bus would.
    platform.log.warn({ cluster: cluster.name, err }, 'could not check a silent pool');
  }
}
