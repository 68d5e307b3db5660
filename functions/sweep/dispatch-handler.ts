// Runs once a minute, and shares the fleet's clusters out among sweeps, feed shifts and the deployer.
import { hasFeature } from '../../lib/operator/features.ts';
import { batchesOf } from '../../lib/runtime/lists.ts';
import { clustersToVisit } from '../deployer/schedule.ts';
import type { InternalEvent } from '../events.ts';
import { FEEDS } from '../feed/items.ts';
import { isShiftDue } from '../feed/shift-lease.ts';
import { networksDue } from '../network/turns.ts';
import type { Handler } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { valuesByKey } from '../platform/table.ts';
import { CLUSTERS, type Cluster } from '../registry/items.ts';

/** Each of these mostly waits, so clusters share an invocation, and its cost. A shift's objects must fit in its memory. */
const CLUSTERS_PER_INVOCATION = { FeedShiftDue: 10, SweepDue: 10, DeployDue: 50 };

function inBatches(type: keyof typeof CLUSTERS_PER_INVOCATION, clusters: readonly Cluster[]): InternalEvent[] {
  const names = clusters.map(({ name }) => name);
  return batchesOf(names, CLUSTERS_PER_INVOCATION[type]).map((batch) => ({ type, detail: { clusters: batch } }));
}

export function dispatchHandler(platform: Platform): Handler {
  const { table, events } = platform;
  return async () => {
    const [clusterItems, feedItems] = await Promise.all([table.query(CLUSTERS), table.query(FEEDS)]);
    const clusters = clusterItems.map(({ value }) => value).filter(({ removing }) => !removing);
    const pooled = clusters.filter((cluster) => hasFeature(cluster, 'pools'));
    const feeds = valuesByKey(feedItems);
    const unfed = pooled.filter((cluster) => isShiftDue(cluster, feeds.get(cluster.uid), platform.now()));
    await events.put([...inBatches('FeedShiftDue', unfed), ...inBatches('SweepDue', pooled)]);
    // Apart, so that no trouble with the network or add-ons can stop a feed.
    const networks = await networksDue(table);
    if (networks.length > 0) await events.put(networks);
    const unvisited = await clustersToVisit(table, clusters, platform.now());
    if (unvisited.length > 0) await events.put(inBatches('DeployDue', unvisited));
  };
}
