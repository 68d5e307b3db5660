// Reads all of a rollout's targets at once, in a few queries however many there are.
import { hasFeature } from '../../lib/operator/features.ts';
import { timingFor } from '../../lib/protocol/timing.ts';
import { NOTES, type PoolNotes } from '../notes/items.ts';
import { notesOf } from '../notes/read.ts';
import type { Table } from '../platform/table.ts';
import { readAll } from '../platform/table.ts';
import { type PoolStates, STATES } from '../pools/items.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from '../registry/items.ts';
import type { PoolAgents } from './agent-verdict.ts';
import { STANDINGS, type Standing } from './items.ts';
import { type Sighting, sightingOf } from './sighting.ts';
import type { SeenTarget } from './verdict.ts';

/** One lost reading is not enough. */
const SILENT_READINGS = 2.5;

export type PoolsByCluster = ReadonlyMap<string, readonly Pool[]>;

/** A cluster with add-ons. */
export interface Member {
  readonly cluster: Cluster;
  /** Both are undefined until it first reports. */
  readonly standing?: Standing;
  readonly sighting?: Sighting;
}

export async function readMembers(table: Table): Promise<Member[]> {
  const [clusters, standings] = await Promise.all([table.query(CLUSTERS), readAll(table, STANDINGS)]);
  return clusters
    .filter(({ value }) => hasFeature(value, 'addons') && !value.removing)
    .map(({ value: cluster }) => {
      const standing = standings.get(cluster.name);
      return standing?.clusterUid === cluster.uid ? { cluster, standing, sighting: sightingOf(standing) } : { cluster };
    });
}

/** By cluster. */
export async function readPools(table: Table): Promise<Map<string, Pool[]>> {
  const pools = new Map<string, Pool[]>();
  for (const { value: pool } of await table.query(POOLS)) {
    const siblings = pools.get(pool.cluster) ?? [];
    if (!pool.leaving) siblings.push(pool);
    pools.set(pool.cluster, siblings);
  }
  return pools;
}

function vacancyOf(pool: Pool, states: PoolStates | undefined): SeenTarget['vacancy'] {
  if (pool.members.length === 0) return 'has no nodes';
  const nodes = states?.current.nodes ?? [];
  return nodes.length > 0 && nodes.every(({ state }) => state !== 'direct') ? 'is cut off from its cluster' : undefined;
}

function agentsOf(
  cluster: Cluster,
  pool: Pool,
  states: PoolStates | undefined,
  stored: PoolNotes | undefined,
): PoolAgents {
  const notes = notesOf(pool, stored);
  const stateOf = new Map(states?.current.nodes.map(({ name, state }) => [name, state]));
  return {
    channel: pool.settings.channel,
    maintenanceWindow: pool.settings.maintenanceWindow,
    silenceMs: SILENT_READINGS * timingFor(cluster.graceSeconds).reading,
    nodes: pool.members.map(({ node }) => ({ name: node, state: stateOf.get(node), said: notes.get(node) })),
  };
}

/** Every pool has agents, whether or not its cluster has add-ons. */
async function readAgentTargets(
  table: Table,
  pools: PoolsByCluster,
  states: ReadonlyMap<string, PoolStates>,
): Promise<SeenTarget[]> {
  const [clusters, notes] = await Promise.all([table.query(CLUSTERS), readAll(table, NOTES)]);
  return clusters.flatMap(({ value: cluster }) =>
    (cluster.removing ? [] : (pools.get(cluster.name) ?? [])).map((pool) => {
      const key = poolKey(cluster.name, pool.name);
      return { cluster, pool, agents: agentsOf(cluster, pool, states.get(key), notes.get(key)) };
    }),
  );
}

/** `withAgents` reads every pool's notes, which only a rollout that `movesAgents` needs. */
export async function readTargets(
  table: Table,
  members: readonly Member[],
  pools: PoolsByCluster,
  withAgents = false,
): Promise<SeenTarget[]> {
  const states = pools.size > 0 ? await readAll(table, STATES) : undefined;
  const addons = members.flatMap(({ cluster, sighting }) => [
    { cluster, sighting },
    ...(pools.get(cluster.name) ?? []).map((pool) => {
      return { cluster, sighting, pool, vacancy: vacancyOf(pool, states?.get(poolKey(cluster.name, pool.name))) };
    }),
  ]);
  return withAgents && states ? [...addons, ...(await readAgentTargets(table, pools, states))] : addons;
}

export async function readFleet(table: Table, withAgents: boolean): Promise<SeenTarget[]> {
  const [members, pools] = await Promise.all([readMembers(table), readPools(table)]);
  return readTargets(table, members, pools, withAgents);
}
