// The fleet's status, from what the other functions have stored. It asks no cluster and no device.
import type { StatusPage, StatusScope } from '../../lib/operator/status.ts';
import { NOTES } from '../notes/items.ts';
import type { ParsedNotes } from '../notes/read.ts';
import type { Platform } from '../platform/ports.ts';
import type { Partition } from '../platform/table.ts';
import { LEASES, NO_LEASE, STATES } from '../pools/items.ts';
import { POOLS, poolKey } from '../registry/items.ts';
import { noSuchPool } from '../registry/lookup.ts';
import { isoTime } from '../registry/views.ts';
import { readClusterStatuses, readRolloutSummary } from './cluster-status.ts';
import { readPoolNetworks } from './network-status.ts';
import { type PageRequest, readBeside, readPage, viewPage } from './pages.ts';
import { poolStatus } from './pool-status.ts';

async function readPools({ table }: Platform, { cluster, pool: name, after }: StatusScope & PageRequest) {
  if (cluster && name) {
    const key = poolKey(cluster, name);
    const pool = await table.get(POOLS, key);
    if (!pool) throw noSuchPool({ cluster, name });
    const page = { items: [pool] };
    const beside = async <T>(partition: Partition<T>) => {
      const item = await table.get(partition, key);
      return new Map(item && [[key, item.value]]);
    };
    return { page, beside };
  }
  const page = await readPage(table, POOLS, { cluster, after });
  return { page, beside: <T>(partition: Partition<T>) => readBeside(table, partition, { cluster, after }, page) };
}

export async function readStatus(platform: Platform, request: StatusScope & PageRequest): Promise<StatusPage> {
  // Taken before anything is read, so that a slow read cannot make a lease look expired, and so that whatever changes
  // during the read has a later time.
  const now = platform.now();
  const { page, beside } = await readPools(platform, request);
  const [clusters, rollout, leases, states, notes, networks] = await Promise.all([
    request.after ? [] : readClusterStatuses(platform, request.cluster),
    request.after || request.cluster ? undefined : readRolloutSummary(platform.table),
    beside(LEASES),
    beside(STATES),
    beside(NOTES),
    readPoolNetworks(platform, page.items, beside),
  ]);
  const parsed: ParsedNotes = new Map();
  const { items, next } = viewPage(page, (pool, key) => {
    const stored = { lease: leases.get(key) ?? NO_LEASE, states: states.get(key), notes: notes.get(key) };
    return poolStatus(pool, { ...stored, network: networks.get(key) }, now, parsed);
  });
  return { at: isoTime(now), clusters, rollout, pools: items, next };
}
