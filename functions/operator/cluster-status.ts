// The part of the status that is not about pools: feeds, updaters, add-ons and the rollout.
import { hasFeature } from '../../lib/operator/features.ts';
import type { ClusterStatus, RolloutSummary } from '../../lib/operator/status.ts';
import { timingFor } from '../../lib/protocol/timing.ts';
import { readDeployerStatuses } from '../deployer/status.ts';
import { FEEDS, type Feed } from '../feed/items.ts';
import { stateOf } from '../monitoring/state.ts';
import type { Platform } from '../platform/ports.ts';
import type { Partition, Table } from '../platform/table.ts';
import { CLUSTERS, type Cluster } from '../registry/items.ts';
import { isoTime } from '../registry/views.ts';
import { STANDINGS, type Standing } from '../rollouts/items.ts';
import { readPublication } from '../rollouts/published.ts';
import { sightingOf } from '../rollouts/sighting.ts';
import { wavesOf } from '../rollouts/waves.ts';

/** Every cluster may be failing at once, and all share a page. */
const MAX_ERROR_LENGTH = 400;

function feedStatus({ graceSeconds }: Cluster, feed: Feed | undefined, now: number): ClusterStatus['feed'] {
  const error = feed?.error?.slice(0, MAX_ERROR_LENGTH);
  if (!feed?.head) return error ? { seq: 0, confirmedAt: null, stale: true, error } : undefined;
  const { seq, confirmedAt } = feed.head;
  return { seq, confirmedAt: isoTime(confirmedAt), stale: now - confirmedAt > timingFor(graceSeconds).stale, error };
}

function addonsStatus({ uid }: Cluster, standing: Standing | undefined, now: number): ClusterStatus['addons'] {
  const sighting = standing?.clusterUid === uid ? sightingOf(standing) : undefined;
  const { outcome, kubernetes, problem } = sighting?.report ?? {};
  return {
    state: stateOf(sighting, now),
    release: outcome?.release,
    kubernetes,
    message: (outcome?.message ?? problem)?.slice(0, MAX_ERROR_LENGTH),
    reportedAt: sighting && isoTime(sighting.receivedAt),
  };
}

/** One item if there is a key, and otherwise all. */
async function readValues<T>(table: Table, partition: Partition<T>, only?: string): Promise<Map<string, T>> {
  const items = only ? [await table.get(partition, only)] : await table.query(partition);
  return new Map(items.flatMap((item) => (item ? [[item.key, item.value]] : [])));
}

export async function readClusterStatuses({ table, now: clock }: Platform, only?: string): Promise<ClusterStatus[]> {
  const now = clock();
  const clusters = [...(await readValues(table, CLUSTERS, only)).values()];
  const hasAddons = (cluster: Cluster): boolean => hasFeature(cluster, 'addons');
  const [feeds, standings, deployers] = await Promise.all([
    readValues(table, FEEDS, only && clusters[0]?.uid),
    clusters.some(hasAddons) ? readValues(table, STANDINGS, only) : undefined,
    readDeployerStatuses(table, clusters),
  ]);
  return clusters.map((cluster) => ({
    name: cluster.name,
    features: cluster.features,
    feed: feedStatus(cluster, feeds.get(cluster.uid), now),
    deployer: deployers.get(cluster.name),
    addons: hasAddons(cluster) ? addonsStatus(cluster, standings?.get(cluster.name), now) : undefined,
  }));
}

/** It judges no target, which would take a second read of the whole fleet. */
export async function readRolloutSummary(table: Table): Promise<RolloutSummary | undefined> {
  const publication = await readPublication(table);
  if (!publication) return undefined;
  const { state, plan, opened, reason, startedAt, endedAt } = publication.rollout;
  const wave = wavesOf(plan)[opened.length - 1]?.name;
  return { sequence: publication.list.sequence, state, wave, reason, since: isoTime(endedAt ?? startedAt) };
}
