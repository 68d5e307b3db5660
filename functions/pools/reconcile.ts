// Brings a pool's node states, its Nodes' marks, its pods' holds and its subscribers up to date. A report that brings
// news runs this, and so does every sweep, so whatever one run leaves undone the next one does.
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../lib/kube/client.ts';
import { hasFeature } from '../../lib/operator/features.ts';
import type { NodeState } from '../../lib/protocol/names.ts';
import { timingFor } from '../../lib/protocol/timing.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { reconcileHolds } from '../eviction/holds.ts';
import type { Platform } from '../platform/ports.ts';
import type { Item } from '../platform/table.ts';
import { type Cluster, POOLS, type Pool, poolKey } from '../registry/items.ts';
import { LEASES, NO_LEASE, type PoolLease, type PoolStates, STATES, type Verdict } from './items.ts';
import { type Marks, markNode, marksPatch } from './node-marks.ts';
import { ownSightings } from './proof.ts';
import type { Sightings } from './sightings.ts';
import { decideVerdict, eventsBetween, NO_VERDICT, reportedState } from './verdict.ts';

const MAX_ATTEMPTS = 4;
/** Keeps the item small through a long outage of the bus. The oldest events give way. */
const MAX_OWED_EVENTS = 300;

export interface PoolInCluster {
  readonly cluster: Cluster;
  readonly pool: Pool;
  readonly client: KubeClient;
}

/**
 * Returns true if the stored states say what the reports do, so that a report needs no call to the API server. A new
 * epoch alone is only written down: after an outage of the broker every pool has one, and all at the same moment.
 */
export async function settleByReport(platform: Platform, pool: Pool, lease: PoolLease): Promise<boolean> {
  const stored = await platform.table.get(STATES, poolKey(pool.cluster, pool.name));
  if (!stored || stored.value.owed) return false;
  const { current } = stored.value;
  const states = new Map(current.nodes.map(({ name, state }) => [name, state]));
  const evidence = { lease, now: platform.now() };
  if (pool.members.some(({ node }) => (states.get(node) ?? 'dead') !== reportedState(node, evidence))) return false;
  if (lease.epoch <= current.epoch) return lease.epoch === current.epoch;
  return await storeAndAnnounce(platform, pool, stored, { ...current, epoch: lease.epoch, leader: lease.leader });
}

function marksFor(pool: Pool, state: NodeState | undefined): Marks {
  // Nothing is known of a dead or dark node's uplink.
  return { pool: pool.name, relayed: state === 'relayed' || state === 'direct' ? state === 'relayed' : undefined };
}

/** `sight` gives undefined when the API server cannot be reached. */
export async function reconcilePool(
  platform: Platform,
  { cluster, pool: { name: poolName }, client }: PoolInCluster,
  sight: (attempt: number) => Promise<Sightings | undefined>,
  signal: AbortSignal,
): Promise<void> {
  const key = poolKey(cluster.name, poolName);
  const timing = timingFor(cluster.graceSeconds);
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    // The states are read first, so that a run which saw older facts than another loses the write below.
    const stored = await platform.table.get(STATES, key);
    const sighted = await sight(attempt);
    // Read after the Nodes, which takes time: one that was removed meanwhile must not get its marks back.
    const pool = (await platform.table.get(POOLS, key))?.value;
    if (!pool || pool.leaving) return;
    const members = pool.members.map(({ node }) => node);
    const sightings = sighted && (await ownSightings(platform.table, pool, sighted));
    const previous = stored?.value.current ?? NO_VERDICT;
    // A sweep's first sightings are from before that read, and must not overrule what was concluded since.
    if (attempt === 0 && sightings && previous.nodes.some(({ since }) => since > sightings.takenAt)) continue;
    const lease = (await platform.table.get(LEASES, key))?.value ?? NO_LEASE;
    const verdict = decideVerdict(previous, { members, lease, sightings, now: platform.now(), timing });

    await forEachLimited(members, 8, async (name) => {
      const marks = marksFor(pool, verdict.nodes.find((node) => node.name === name)?.state);
      const node = sightings?.byName.get(name)?.node;
      if (node && marksPatch(node, marks)) await markNode(client, name, marks, signal);
    }).catch((err: unknown) => platform.log.warn({ pool: key, err }, 'could not mark a node'));

    const holdPods = (): Promise<void> =>
      forEachLimited(members, 8, async (name) => {
        const node = sightings?.byName.get(name)?.node;
        const judged = verdict.nodes.find((held) => held.name === name);
        const policy = pool.settings.keepPodsWhileDark;
        if (node && hasFeature(cluster, 'holds'))
          await reconcileHolds(client, { node, judged, policy, now: platform.now(), timing }, signal);
      }).catch((err: unknown) => platform.log.warn({ pool: key, err }, 'could not hold or release a pod'));

    // Pods come last, since they may take all the time there is; but an outage of the bus must not get them evicted.
    const stands = await storeAndAnnounce(platform, pool, stored, verdict).catch(async (error: unknown) => {
      await holdPods();
      throw error;
    });
    if (stands) return holdPods();
  }
}

/** Returns false if another run wrote in between. Events stay owed in the item until the bus has taken them. */
async function storeAndAnnounce(
  { table, events, now }: Platform,
  pool: Pool,
  stored: Item<PoolStates> | undefined,
  current: Verdict,
): Promise<boolean> {
  const key = poolKey(pool.cluster, pool.name);
  const news = eventsBetween(stored?.value.current ?? NO_VERDICT, current, { cluster: pool.cluster, pool: pool.name });
  // With its time, an event that is sent again is known for the same one.
  const at = now();
  // An owed event may have gone out already, so one that undoes it follows it and does not cancel it.
  const owed = [...(stored?.value.owed ?? []), ...news.map((event) => ({ ...event, at }))].slice(-MAX_OWED_EVENTS);
  if (owed.length === 0 && isDeepStrictEqual({ leader: undefined, ...stored?.value.current }, current)) return true;
  const written = await table.put(STATES, key, owed.length > 0 ? { current, owed } : { current }, stored);
  if (!written || owed.length === 0) return written !== undefined;
  await events.put(owed);
  await table.put(STATES, key, { current }, written);
  return true;
}
