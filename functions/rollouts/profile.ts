// A cluster's profile: all of its assignment that comes from the registry and from the operator's settings.
import { createHash } from 'node:crypto';
import type { AssignedPool, Assignment } from '../../lib/protocol/versions/assignment.ts';
import { canonicalJson } from '../../lib/runtime/json.ts';
import type { Table } from '../platform/table.ts';
import { valuesByKey } from '../platform/table.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from '../registry/items.ts';
import { SETTINGS, STANDINGS, type StoredSettings } from './items.ts';
import { ownerOf, settingsIn, settingsKey } from './settings.ts';

const MAX_ATTEMPTS = 8;

export type Profile = Omit<Assignment, 'generation' | 'list' | 'take' | 'pools'> & {
  readonly pools: readonly Omit<AssignedPool, 'take'>[];
};

export interface RevisedProfile {
  readonly profile: Profile;
  readonly revision: number;
}

/** `settings` are by their keys. */
export function profileOf(
  cluster: Cluster,
  pools: readonly Pool[],
  settings: ReadonlyMap<string, StoredSettings>,
): Profile {
  const of = (pool?: Pool) => settingsIn(settings.get(settingsKey(cluster.name, pool?.name)), ownerOf(cluster, pool));
  const { values, addons, ingressDomain } = of();
  return {
    cluster: cluster.name,
    labels: cluster.labels,
    ingressDomain,
    values,
    addons,
    pools: pools
      .filter(({ leaving }) => !leaving)
      .map((pool) => ({ name: pool.name, labels: pool.labels, values: of(pool).values })),
  };
}

/** DynamoDB gives a map's keys in any order, so they are sorted first. */
export function digestOfJson(value: unknown): string {
  return createHash('sha256').update(canonicalJson(value)).digest('base64url');
}

export async function readProfile(table: Table, cluster: Cluster): Promise<Profile> {
  const prefix = poolKey(cluster.name, '');
  const [pools, settings] = await Promise.all([table.query(POOLS, { prefix }), table.query(SETTINGS, { prefix })]);
  const byKey = valuesByKey(settings);
  return profileOf(
    cluster,
    pools.map(({ value }) => value),
    byKey,
  );
}

/**
 * Gives the profile as it is now a revision of at least `lowest`. Undefined if the cluster has gone.
 * The old revision is read before the profile and must still stand at the write, so a newer one never has older facts.
 */
export async function reviseProfile(
  table: Table,
  { name, uid }: Cluster,
  lowest = 1,
): Promise<RevisedProfile | undefined> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const item = await table.get(STANDINGS, name);
    const before = item?.value;
    const cluster = (await table.get(CLUSTERS, name))?.value;
    if (before?.clusterUid !== uid || cluster?.uid !== uid) return undefined;
    const profile = await readProfile(table, cluster);
    const digest = digestOfJson(profile);
    const known = before.profile?.revision ?? 0;
    if (before.profile?.digest === digest && known >= lowest) return { profile, revision: known };

    const revision = Math.max(known + 1, lowest);
    const revised = { ...before, profile: { revision, digest } };
    if (await table.put(STANDINGS, name, revised, item)) return { profile, revision };
  }
  throw new Error(`the profile of cluster "${name}" kept changing through ${MAX_ATTEMPTS} attempts to read it`);
}
