// The sweep: compares each cluster with what the cloud holds about it, whether or not any message said to.
import { randomInt } from 'node:crypto';
import { z } from 'zod';
import { forEachLimited, Scope } from '../../lib/runtime/tasks.ts';
import { FEEDS } from '../feed/items.ts';
import { FeedLog } from '../feed/log.ts';
import { deadlineOf, type Handler, readEventDetail } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { reconcilePool } from '../pools/reconcile.ts';
import { type Sightings, sightCluster, sightNodes } from '../pools/sightings.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import { type Cluster, POOLS, poolKey } from '../registry/items.ts';
import { forEachNamedCluster } from '../registry/named-clusters.ts';
import { sweepWorkloads } from '../workloads/sweep.ts';
import { checkSilentPools } from './silent-pools.ts';

const LISTING_MS = 30_000;

async function sweepPools(
  platform: Platform,
  access: ClusterAccess,
  cluster: Cluster,
  signal: AbortSignal,
): Promise<void> {
  const items = await platform.table.query(POOLS, { prefix: poolKey(cluster.name, '') });
  const pools = items.map(({ value }) => value).filter(({ members }) => members.length > 0);
  if (pools.length === 0) return;
  const client = await access.client(cluster);
  const unreachable = (err: unknown): undefined =>
    void platform.log.warn({ cluster: cluster.name, err }, 'could not read the nodes');
  using listing = new Scope(signal, LISTING_MS);
  const listed = await sightCluster(client, platform.now, listing.signal).catch(unreachable);

  // When many pools go dark at once a sweep may run out of time, and the next must not leave out the same ones.
  const first = randomInt(pools.length);
  await forEachLimited([...pools.slice(first), ...pools.slice(0, first)], 8, (pool) => {
    const members = pool.members.map(({ node }) => node);
    // A second attempt means that the pool is changing, and that the lists are too old for it.
    const sight = async (attempt: number): Promise<Sightings | undefined> =>
      attempt === 0 || !listed ? listed : sightNodes(client, members, platform.now(), signal).catch(unreachable);
    return reconcilePool(platform, { cluster, pool, client }, sight, signal);
  }).finally(() => sweepWorkloads(platform, { cluster, pools, client, sightings: listed }, signal));
}

async function sweepFeed(platform: Platform, cluster: Cluster): Promise<void> {
  const checkpoint = (await platform.table.get(FEEDS, cluster.uid))?.value.checkpoint;
  if (checkpoint) await new FeedLog(platform, cluster.uid).trim(checkpoint);
}

export function sweepHandler(platform: Platform): Handler {
  const access = new ClusterAccess(platform);
  return async (event, invocation) => {
    using deadline = deadlineOf(invocation);
    const { silent } = readEventDetail(event, z.object({ silent: z.array(z.string()).optional() }));
    await forEachNamedCluster(platform, event, (cluster) =>
      silent
        ? checkSilentPools(platform, access, cluster, silent, deadline.signal)
        : sweepPools(platform, access, cluster, deadline.signal).finally(() => sweepFeed(platform, cluster)),
    );
  };
}
