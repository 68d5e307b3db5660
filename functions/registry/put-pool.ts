// Creates pools, and changes their labels and settings.
import { isDeepStrictEqual } from 'node:util';
import { MAX_LABELS } from '../../lib/operator/api.ts';
import { type Declared, differences, patched, withDefaults } from '../../lib/operator/pool-spec.ts';
import type { PoolPatch, PoolResult, PoolSpec } from '../../lib/operator/pools.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { redraw } from '../network/turns.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { updateItem } from '../platform/table.ts';
import { ClusterAccess } from './cluster-access.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from './items.ts';
import {
  clusterBeingRemoved,
  noSuchPool,
  type PoolName,
  poolBeingRemoved,
  requireActiveCluster,
  requireFeature,
} from './lookup.ts';
import { announceRoster } from './roster.ts';
import { poolView } from './views.ts';

/** Says what the pool should be, given what it is. It throws to refuse. */
type Decide = (current: Pool | undefined) => Declared;

/** Undefined if there is nothing to write. */
function nextPool(address: PoolName, current: Pool | undefined, decide: Decide, now: number): Pool | undefined {
  if (current?.leaving) throw poolBeingRemoved(address);
  const declared = decide(current);
  if (!current) return { ...address, ...declared, members: [], rosterVersion: now, createdAt: now, unannounced: true };
  if (differences(current, declared).length === 0) return undefined;
  const raise = isDeepStrictEqual(current.settings, declared.settings) ? 0 : 1;
  return { ...current, ...declared, rosterVersion: current.rosterVersion + raise };
}

async function finishCreating(platform: Platform, cluster: Cluster, { name }: Pool): Promise<void> {
  const { table, events } = platform;
  const key = poolKey(cluster.name, name);
  // A removal of the cluster that began meanwhile may have listed its pools without this one.
  const current = (await table.get(CLUSTERS, cluster.name))?.value;
  if (current?.uid !== cluster.uid || current.removing) {
    await table.delete(POOLS, key);
    throw clusterBeingRemoved(cluster.name);
  }
  await events.put([{ type: 'PoolCreated', detail: { cluster: cluster.name, pool: name } }]);
  await updateItem(table, POOLS, key, (pool) => pool && { ...pool, unannounced: undefined });
}

async function writePool(platform: Platform, address: PoolName, decide: Decide): Promise<PoolResult> {
  const { table } = platform;
  const cluster = await requireActiveCluster(table, address.cluster);
  requireFeature(cluster, 'pools');
  let before: Pool | undefined;
  const written = await updateItem(table, POOLS, poolKey(address.cluster, address.name), (current) => {
    before = current;
    return nextPool(address, current, decide, platform.now());
  });
  if (!written) throw noSuchPool(address);
  const pool = written.value;

  if (before && before.rosterVersion !== pool.rosterVersion) {
    // Read again, so that the newest roster never carries a grace period that has just been replaced.
    const latest = await requireActiveCluster(table, address.cluster);
    await announceRoster(platform, latest, pool, await new ClusterAccess(platform).signingKey(latest));
  }
  if (pool.settings.network?.enabled || before?.settings.network?.enabled) await redraw(platform, cluster.name);
  if (!pool.unannounced) return { outcome: pool === before ? 'unchanged' : 'changed', pool: poolView(pool) };
  await finishCreating(platform, cluster, pool);
  return { outcome: 'created', pool: poolView({ ...pool, unannounced: false }) };
}

export function createPool(platform: Platform, address: PoolName, spec: PoolSpec): Promise<PoolResult> {
  const declared = withDefaults(spec);
  return writePool(platform, address, (current) => {
    const interrupted = current?.unannounced && differences(current, declared).length === 0;
    if (!current || interrupted) return declared;
    const { cluster, name } = address;
    throw new Refusal(409, `Cluster "${cluster}" already has a pool "${name}". Change it with "rockpool pool set".`);
  });
}

export function putPool(platform: Platform, address: PoolName, spec: PoolSpec): Promise<PoolResult> {
  return writePool(platform, address, () => withDefaults(spec));
}

export function patchPool(platform: Platform, address: PoolName, patch: PoolPatch): Promise<PoolResult> {
  return writePool(platform, address, (current) => {
    if (!current) throw noSuchPool(address);
    const declared = patched(current, patch);
    if (Object.keys(declared.labels).length <= MAX_LABELS) return declared;
    throw new InputError(`A pool has at most ${MAX_LABELS} labels. Remove some first.`);
  });
}
