// Fills a cloud's folder with a large fleet in which a little of everything is wrong, with two months of notes and usage.
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { FEEDS } from '../../functions/feed/items.ts';
import { type Attested, absorb } from '../../functions/notes/absorb.ts';
import { NOTES, type PoolNotes } from '../../functions/notes/items.ts';
import type { Table } from '../../functions/platform/table.ts';
import { LEASES, NO_LEASE, STATES } from '../../functions/pools/items.ts';
import { CLUSTERS, POOLS, type Pool, poolKey } from '../../functions/registry/items.ts';
import type { NodeState } from '../../lib/protocol/names.ts';
import type { Note } from '../../lib/protocol/notes/note.ts';
import { DEFAULT_POOL_SETTINGS } from '../../lib/protocol/roster.ts';
import { exportPublicKey } from '../../lib/protocol/signatures.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import type { CloudConfig } from '../../local/cloud/config.ts';
import { openLocalTable } from '../../local/cloud/table.ts';
import { ApiServers } from '../crowd/api-servers.ts';
import { populate } from '../crowd/populate.ts';
import { type PoolShape, ROSTER_VERSION } from '../crowd/seed.ts';

const DAY_MS = 86_400_000;

function stateOf(pool: number, node: number): NodeState {
  if (pool % 100 === 7) return 'dark';
  if (pool % 60 === 11 && node === 3) return 'dead';
  return pool % 40 === 13 && node === 5 ? 'relayed' : 'direct';
}

function noteOf(pool: number, node: number): Note {
  const agent = pool % 10 === 0 ? '0.2.0' : '0.1.0';
  const failing = pool % 50 === 17 && node === 2 ? [{ check: 'images', summary: 'till:4.2 is not on the node' }] : [];
  return {
    versions: { agent, kubelet: node % 7 === 0 ? 'v1.33.5' : 'v1.34.1' },
    upgrade: { running: agent, phase: 'current', since: 1_700_000_000_000 + 1000 * node },
    doctor: { verdict: failing.length > 0 ? 'no' : 'yes', failing },
  };
}

function notesOf(pool: Pool, index: number, now: number): PoolNotes | undefined {
  const stamp = { tick: now - 62 * DAY_MS, count: 0 };
  const batch = (tick: number): Attested[] =>
    pool.members.flatMap(({ node, device }, at): Attested[] => {
      const used = Math.round(((tick - stamp.tick) / DAY_MS) * (2e6 + 1e4 * ((index + at) % 97)));
      const counts = { meter: device.slice(0, 12), used, saved: 9 * used, feedLagMs: 2000 + 97 * at };
      return [
        { device, statement: { kind: 'note', node, ...stamp, sections: noteOf(index, at) } },
        { device, statement: { kind: 'reading', node, tick, note: stamp, ...counts } },
      ];
    });
  return absorb(absorb(undefined, pool, batch(stamp.tick), stamp.tick).next, pool, batch(now), now).next;
}

/** No device connects, so one key will do for all, and none needs a certificate. */
function poolOf({ cluster, pool: name, nodes }: PoolShape, key: string, now: number): Pool {
  const members = nodes.map((node) => ({ node, device: randomBytes(12).toString('hex'), key, rotateAt: 2 * now }));
  return {
    cluster,
    name,
    labels: {},
    settings: DEFAULT_POOL_SETTINGS,
    rosterVersion: ROSTER_VERSION,
    members,
    createdAt: now,
  };
}

async function writePools(table: Table, shapes: readonly PoolShape[], signal: AbortSignal): Promise<void> {
  const now = Date.now();
  // Nothing reports during the run, so leases and feeds are dated to outlast it.
  const later = now + DAY_MS;
  for (const { value } of await table.query(CLUSTERS)) {
    const shift = { id: 'bench', watching: '', endsAt: later, expiresAt: later };
    await table.put(FEEDS, value.uid, { shift, head: { seq: 1, digest: '', confirmedAt: later } }, undefined);
  }
  const publicKey = exportPublicKey(generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey);
  await forEachLimited([...shapes.entries()], 8, async ([index, shape]) => {
    signal.throwIfAborted();
    const [key, pool] = [poolKey(shape.cluster, shape.pool), poolOf(shape, publicKey, now)];
    await table.put(POOLS, key, pool, undefined);
    const nodes = pool.members.map(({ node }, at) => ({
      name: node,
      state: stateOf(index, at),
      since: now - 60_000 * (index + at),
    }));
    const [epoch, leader] = [1, nodes[0]?.name];
    const expiresAt = nodes[0]?.state === 'dark' ? now : later;
    const named = (wanted: NodeState): string[] =>
      nodes.filter(({ state }) => state === wanted).map(({ name }) => name);
    const beats = named('relayed').map((node) => ({ node, tick: now, count: 1, uplink: false, acceptedAt: now }));
    await table.put(LEASES, key, { ...NO_LEASE, epoch, leader, expiresAt, gone: named('dead'), beats }, undefined);
    await table.put(STATES, key, { current: { epoch, leader, nodes } }, undefined);
    const notes = notesOf(pool, index, now);
    if (notes) await table.put(NOTES, key, notes, undefined);
  });
}

export async function seedFleet(cloud: CloudConfig, shapes: readonly PoolShape[], signal: AbortSignal): Promise<void> {
  using servers = await ApiServers.start(shapes);
  await populate(cloud, [], servers);
  await using table = await openLocalTable(join(cloud.dir, 'table'));
  await writePools(table, shapes, signal);
}
