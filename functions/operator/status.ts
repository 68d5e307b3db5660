// The fleet's status, from what the other functions have stored. It asks no cluster and no device.
import type { PagedPool, StatusPage, StatusScope } from '../../lib/operator/status.ts';
import type { ParsedNotes } from '../notes/read.ts';
import type { HttpResult } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import type { Partition } from '../platform/table.ts';
import { LEASES, NO_LEASE, STATES } from '../pools/items.ts';
import { poolKey } from '../registry/items.ts';
import { noSuchPool } from '../registry/lookup.ts';
import { isoTime } from '../registry/views.ts';
import { readClusterStatuses, readRolloutSummary } from './cluster-status.ts';
import { readPoolNetworks } from './network-status.ts';
import { type PageRequest, pageReply, readBeside, readPage } from './pages.ts';
import { poolStatus } from './pool-status.ts';
import { BOARDS, OUTLINES, type PoolOutline } from './status-items.ts';

/** A client waits for the whole fleet's first page, which names the clusters, and then asks for several at once. */
const FIRST_PAGE_POOLS = 30;
/** Fewer than in a list, since pools that turn out not to fit are read again for the next page. */
const PAGE_POOLS = 300;

async function readPools({ table }: Platform, request: StatusScope & PageRequest) {
  const { cluster, pool: name, after } = request;
  if (cluster && name) {
    const key = poolKey(cluster, name);
    const pool = await table.get(OUTLINES, key);
    if (!pool) throw noSuchPool({ cluster, name });
    const page = { items: [pool] };
    const beside = async <T>(partition: Partition<T>) => {
      const item = await table.get(partition, key);
      return new Map(item && [[key, item.value]]);
    };
    return { page, beside };
  }
  const page = await readPage(table, OUTLINES, request, cluster || after ? PAGE_POOLS : FIRST_PAGE_POOLS);
  return { page, beside: <T>(partition: Partition<T>) => readBeside(table, partition, request, page) };
}

export async function statusReply(platform: Platform, request: StatusScope & PageRequest): Promise<HttpResult> {
  // Taken before anything is read, so that a slow read cannot make a lease look expired, and so that whatever changes
  // during the read has a later time.
  const now = platform.now();
  const { page, beside } = await readPools(platform, request);
  const [clusters, rollout, leases, states, notes, networks] = await Promise.all([
    request.after ? [] : readClusterStatuses(platform, request.cluster),
    request.after || request.cluster ? undefined : readRolloutSummary(platform.table),
    beside(LEASES),
    beside(STATES),
    beside(BOARDS),
    readPoolNetworks(platform, page.items, beside),
  ]);
  const parsed: ParsedNotes = new Map();
  const viewOf = (pool: PoolOutline, key: string): PagedPool => {
    const stored = { lease: leases.get(key) ?? NO_LEASE, states: states.get(key), notes: notes.get(key) };
    return poolStatus(pool, { ...stored, network: networks.get(key) }, now, parsed);
  };
  return pageReply(
    page,
    viewOf,
    ({ items, next }): StatusPage => ({ at: isoTime(now), clusters, rollout, pools: items, next }),
  );
}
