// Steps the rollout, and then sends its assignment to every cluster that lacks it.
// It keeps nothing between runs and runs every minute, so whatever a death or a lost message left undone is done then.
import { randomInt } from 'node:crypto';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { CLUSTER_AGENTS } from '../enrolment/items.ts';
import { deadlineOf, type Handler } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import type { Table } from '../platform/table.ts';
import { readAll } from '../platform/table.ts';
import { assignmentOf, Courier, generationFor } from './courier.ts';
import { type Member, type PoolsByCluster, readMembers, readPools, readTargets } from './fleet.ts';
import { type Publication, SETTINGS, type StoredSettings } from './items.ts';
import { digestOfJson, type Profile, profileOf, reviseProfile } from './profile.ts';
import { changePublication, readPublication, sendOwed } from './published.ts';
import { movesAgents, type Step, step } from './rollout.ts';
import { isSilent } from './sighting.ts';
import { isActive } from './waves.ts';

/** About 1,500 publishes a second on AWS, under IoT Core's smallest regional quota of 2,000. */
const CONCURRENCY = 32;

async function advance(
  table: Table,
  read: Publication,
  members: readonly Member[],
  pools: PoolsByCluster,
  now: number,
): Promise<Step> {
  if (!isActive(read.rollout)) return { publication: read };
  const targets = await readTargets(table, members, pools, movesAgents(read));
  let last: Step = { publication: read };
  await changePublication(table, (current = read) => {
    // Reports that were read before someone else moved the rollout on are too old to move it further.
    const hasMoved =
      current.rollout.epoch !== read.rollout.epoch || current.rollout.opened.length !== read.rollout.opened.length;
    last = hasMoved ? { publication: current } : step(current, targets, now);
    return last.publication;
  });
  return last;
}

async function inform(
  { table }: Platform,
  courier: Courier,
  { publication, nudge }: Step,
  { cluster, standing, sighting }: Member,
  profile: Profile,
  device: string,
): Promise<void> {
  const known = standing?.profile;
  const revised =
    known?.digest === digestOfJson(profile)
      ? { profile, revision: known.revision }
      : await reviseProfile(table, cluster);
  if (!revised) return;
  if ((sighting?.report.generation ?? 0) < generationFor(publication, cluster, revised.revision)) {
    await courier.deliver(cluster, device, assignmentOf(publication, revised));
  } else if (nudge?.includes(cluster.name)) {
    await courier.send(device, { type: 'nudge' });
  }
}

/** Removing a pool leaves its values behind, unused. */
async function dropOrphans(
  table: Table,
  settings: ReadonlyMap<string, StoredSettings>,
  pools: PoolsByCluster,
): Promise<void> {
  const living = new Set([...pools.values()].flat().map(({ cluster, name }) => `${cluster}/${name}`));
  const orphans = [...settings].filter(([key, { poolCreatedAt }]) => poolCreatedAt !== undefined && !living.has(key));
  await forEachLimited(orphans, CONCURRENCY, ([key]) => table.delete(SETTINGS, key));
}

export function rolloutHandler(platform: Platform): Handler {
  const { table } = platform;
  const courier = new Courier(platform);
  return async (_event, invocation) => {
    using deadline = deadlineOf(invocation);
    const publication = await readPublication(table);
    if (!publication) return;
    // Taken first, so that a slow read cannot make a cluster look silent.
    const now = platform.now();
    // Settings come before pools, so that those of a new pool never look like orphans.
    const settings = await readAll(table, SETTINGS);
    const [members, pools, agents] = await Promise.all([
      readMembers(table),
      readPools(table),
      readAll(table, CLUSTER_AGENTS),
    ]);
    const stepped = await advance(table, publication, members, pools, now);

    // A silent cluster asks for itself when it is back. The start varies, in case runs keep ending early.
    const listening = members.filter(({ sighting }) => sighting && !isSilent(sighting, now));
    const first = randomInt(listening.length + 1);
    const informAll = () =>
      forEachLimited([...listening.slice(first), ...listening.slice(0, first)], CONCURRENCY, async (member) => {
        const { cluster } = member;
        const agent = agents.get(cluster.name);
        if (deadline.signal.aborted || agent?.clusterUid !== cluster.uid) return;
        const profile = profileOf(cluster, pools.get(cluster.name) ?? [], settings);
        await inform(platform, courier, stepped, member, profile, agent.device);
      });
    // None of these may keep another from happening: a revert must go out even if the bus is down.
    const chores = [
      informAll,
      () => sendOwed(platform, stepped.publication),
      () => dropOrphans(table, settings, pools),
    ];
    await forEachLimited(chores, chores.length, (chore) => chore());
  };
}
