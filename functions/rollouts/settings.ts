// Stores the operator's values and switches for clusters and pools.
import { isDeepStrictEqual } from 'node:util';
import {
  applyChange,
  MAX_SETTINGS_BYTES,
  type Settings,
  type SettingsChange,
  type SettingsOutcome,
  type SettingsView,
  settingsSchema,
} from '../../lib/operator/values.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { type PageRequest, pageReply, readBeside, readPage } from '../operator/pages.ts';
import { Refusal } from '../platform/http.ts';
import type { HttpResult } from '../platform/invocation.ts';
import { type Table, updateItem, valuesByKey } from '../platform/table.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from '../registry/items.ts';
import { findPool, noSuchPool, poolBeingRemoved, requireActiveCluster } from '../registry/lookup.ts';
import { SETTINGS, type StoredSettings } from './items.ts';

const CONCURRENCY = 25;

type Owner = Omit<StoredSettings, 'json'>;

export const settingsKey = (cluster: string, pool = ''): string => poolKey(cluster, pool);

export function ownerOf({ uid }: Cluster, pool?: Pool): Owner {
  return { clusterUid: uid, poolCreatedAt: pool?.createdAt };
}

function isOwnedBy(stored: StoredSettings, { clusterUid, poolCreatedAt }: Owner): boolean {
  return stored.clusterUid === clusterUid && stored.poolCreatedAt === poolCreatedAt;
}

/** Empty, if nothing is stored or a former owner of the name left it. */
export function settingsIn(stored: StoredSettings | undefined, owner: Owner): Settings {
  return settingsSchema.parse(stored && isOwnedBy(stored, owner) ? JSON.parse(stored.json) : {});
}

async function requireOwner(table: Table, cluster: Cluster, name: string | undefined): Promise<Owner> {
  if (!name) return ownerOf(cluster);
  const address = { cluster: cluster.name, name };
  const pool = await findPool(table, address);
  if (!pool) throw noSuchPool(address);
  if (pool.leaving) throw poolBeingRemoved(address);
  return ownerOf(cluster, pool);
}

function jsonWithinLimit(settings: Settings, { cluster, pool }: SettingsChange): string {
  const json = JSON.stringify(settings);
  const limit = MAX_SETTINGS_BYTES[pool ? 'pool' : 'cluster'];
  if (Buffer.byteLength(json) <= limit) return json;
  throw new Refusal(
    413,
    `The values of ${pool ? `pool ${cluster}/${pool}` : `cluster ${cluster}`} would take ${Buffer.byteLength(json)} ` +
      `bytes, and the limit is ${limit}. Put large data in the release.`,
  );
}

/** Gives the first of several failures, since a refusal inside an `AggregateError` would look like a crash. */
async function forEachChange<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  await forEachLimited(items, CONCURRENCY, work).catch((error: unknown) => {
    throw error instanceof AggregateError ? error.errors[0] : error;
  });
}

/** A change that names something unknown, or is too large by itself, refuses them all before any is written. */
export async function changeSettings(table: Table, changes: readonly SettingsChange[]): Promise<SettingsOutcome[]> {
  const clusters = new Map<string, Promise<Cluster>>();
  const checked: { change: SettingsChange; owner: Owner }[] = [];
  await forEachChange(changes, async (change) => {
    jsonWithinLimit(applyChange(undefined, change), change);
    const cluster = clusters.get(change.cluster) ?? requireActiveCluster(table, change.cluster);
    clusters.set(change.cluster, cluster);
    checked.push({ change, owner: await requireOwner(table, await cluster, change.pool) });
  });

  const written = new Set<SettingsChange>();
  await forEachChange(checked, ({ change, owner }) =>
    updateItem(table, SETTINGS, settingsKey(change.cluster, change.pool), (stored) => {
      const before = settingsIn(stored, owner);
      const after = applyChange(before, change);
      if (isDeepStrictEqual(before, after)) return undefined;
      written.add(change);
      return { ...owner, json: jsonWithinLimit(after, change) };
    }),
  );
  return changes.map((change) => (written.has(change) ? 'changed' : 'unchanged'));
}

/** Only what is in force: settings that are empty, or whose owner has gone, are left out. */
export async function settingsReply(table: Table, request: PageRequest): Promise<HttpResult> {
  // A cluster's own key is the very prefix that a page of its pools would start after.
  const page = await readPage(table, SETTINGS, request);
  const own = request.cluster && !request.after ? await table.get(SETTINGS, settingsKey(request.cluster)) : undefined;
  const [clusters, pools] = await Promise.all([table.query(CLUSTERS), readBeside(table, POOLS, request, page)]);
  const byName = valuesByKey(clusters);
  const items = [...(own ? [own] : []), ...page.items].flatMap((item) => {
    const [name = '', pool] = item.key.split('/');
    const cluster = byName.get(name);
    const settings = cluster && settingsIn(item.value, ownerOf(cluster, pools.get(item.key)));
    if (!settings || isDeepStrictEqual(settings, settingsSchema.parse({}))) return [];
    return [{ ...item, value: { cluster: name, ...(pool && { pool }), ...settings } }];
  });
  return pageReply({ ...page, items }, (view): SettingsView => view);
}
