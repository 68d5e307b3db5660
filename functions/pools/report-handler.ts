// Takes a pool's report: settles the lease with one write, answers with a pulse, and acts on the heartbeats.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { type Beat, unpackBeats } from '../../lib/protocol/beat.ts';
import { ProtocolError } from '../../lib/protocol/envelope.ts';
import { type Report, reportSchema } from '../../lib/protocol/messages.ts';
import { notesRequestSchema } from '../../lib/protocol/notes/messages.ts';
import { sealPulse } from '../../lib/protocol/pulse.ts';
import { isMetered } from '../../lib/protocol/roster.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { FeedHeads } from '../feed/heads.ts';
import { MapVersions } from '../network/versions.ts';
import { takeNotes } from '../notes/take-notes.ts';
import { deadlineOf, type Handler } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import { RecentReads } from '../platform/recent-reads.ts';
import { type Item, updateItem } from '../platform/table.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import { CLUSTERS, type Cluster, poolKey } from '../registry/items.ts';
import { type MemberRequest, readMemberRequest } from '../registry/member-request.ts';
import { sealedRosterOf } from '../registry/roster.ts';
import { AgentStamps } from '../rollouts/agent-stamps.ts';
import { type BeatDecision, judgeBeats } from './beats.ts';
import { LEASES, leaderAt, NO_LEASE, type PoolLease } from './items.ts';
import { decideLease, type LeaseDecision } from './leader-lease.ts';
import { reconcilePool, settleByReport } from './reconcile.ts';
import { API_SERVER_MS, Renewals } from './renewals.ts';
import { type Sightings, sightNodes } from './sightings.ts';

type Decision = LeaseDecision & Omit<BeatDecision, 'remembered'>;

/** What a pulse names, so that a pool which is behind asks for it. */
interface Versions {
  readonly heads: FeedHeads;
  readonly maps: MapVersions;
  readonly stamps: AgentStamps;
}

/** A cluster's pools share a read of it. Whether the sender is still a member is in its pool, which is always read. */
const CLUSTER_AGE_MS = 1000;

const requestSchema = z.discriminatedUnion('type', [reportSchema, notesRequestSchema]);

/** Beats that cannot be read are refused, and the rest of the report stands. */
async function beatsOf({ message, send }: MemberRequest<Report>): Promise<Beat[] | undefined> {
  try {
    return message.body.length > 0 ? unpackBeats(message.body) : message.beats;
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    await send({ type: 'refusal', reason: error.message });
    return undefined;
  }
}

function decide(stored: PoolLease, { message, sender, pool, timing }: MemberRequest<Report>, now: number): Decision {
  const decision = decideLease(stored, message, sender.node, now, timing);
  // Only the leader speaks for others.
  const offered = (message.beats ?? []).filter(({ node }) => decision.outcome === 'leads' || node === sender.node);
  const { remembered, ...beats } = pool.settings.heartbeatRelay
    ? judgeBeats(offered, stored.beats, pool.members, now, timing)
    : { accepted: [], refused: [], remembered: [] };
  const writes = decision.lease !== stored || beats.accepted.length > 0;
  return { ...decision, ...beats, lease: writes ? { ...decision.lease, beats: remembered } : stored };
}

async function record(platform: Platform, request: MemberRequest<Report>): Promise<Decision> {
  let decision: Decision = { outcome: 'nothing', lease: NO_LEASE, accepted: [], refused: [] };
  await updateItem(platform.table, LEASES, poolKey(request.cluster.name, request.pool.name), (stored = NO_LEASE) => {
    decision = decide(stored, request, platform.now());
    return decision.lease === stored ? undefined : decision.lease;
  });
  return decision;
}

async function answer(
  platform: Platform,
  request: MemberRequest<Report>,
  decision: Decision,
  renewals: Renewals,
  key: KeyObject,
  { heads, maps, stamps }: Versions,
): Promise<void> {
  const { cluster, pool, message, timing } = request;
  const { lease } = decision;
  const [head, network, agents] = await Promise.all([
    heads.of(cluster),
    maps.of(cluster, pool),
    stamps.of(cluster, pool),
  ]);
  // A late answer would make the leader doubt its lease. A node whose renewal misses this one renews for itself.
  const renewed = isMetered(pool.settings) ? await renewals.doneWithin(timing.reply / 2) : undefined;
  const tick = platform.now();
  const leader = leaderAt(lease, tick);
  const relayed = lease.beats.filter(({ uplink }) => !uplink).map(({ node }) => node);
  const pulse = { pool: pool.name, tick, epoch: lease.epoch, leader, head, ...(relayed.length > 0 && { relayed }) };
  const retryMs = decision.outcome === 'challenges' ? decision.retryMs : undefined;
  const challenged = retryMs === undefined ? undefined : pool.members.find(({ node }) => node === leader);
  await Promise.all([
    challenged && request.send({ type: 'challenge' }, undefined, challenged),
    message.roster < pool.rosterVersion && request.send({ type: 'roster' }, sealedRosterOf(cluster, pool, key)),
    request.send({ type: 'pulse', re: message.id, retryMs }, sealPulse({ ...pulse, renewed, network, agents }, key)),
  ]);
}

async function needsSettling(
  platform: Platform,
  { pool }: MemberRequest<Report>,
  { outcome, lease, accepted }: Decision,
): Promise<boolean> {
  if (outcome !== 'leads' && accepted.length === 0) return false;
  // What fails here is tried again in full, which then reports it.
  return !(await settleByReport(platform, pool, lease).catch(() => false));
}

async function settle(
  platform: Platform,
  access: ClusterAccess,
  { cluster, pool }: MemberRequest<Report>,
  signal: AbortSignal,
): Promise<void> {
  const key = poolKey(cluster.name, pool.name);
  const warn = (what: string) => (err: unknown) => void platform.log.warn({ pool: key, err }, what);
  const client = await access.client(cluster);
  const members = pool.members.map(({ node }) => node);
  const sight = async (): Promise<Sightings | undefined> => {
    using sighting = new Scope(signal, API_SERVER_MS);
    return await sightNodes(client, members, platform.now(), sighting.signal).catch(warn('could not read the nodes'));
  };
  await reconcilePool(platform, { cluster, pool, client }, sight, signal);
}

export function reportHandler(platform: Platform): Handler {
  const access = new ClusterAccess(platform);
  const versions = {
    heads: new FeedHeads(platform),
    maps: new MapVersions(platform),
    stamps: new AgentStamps(platform),
  };
  const clusters = new RecentReads<Item<Cluster> | undefined>(platform);
  const readCluster = (name: string): Promise<Item<Cluster> | undefined> =>
    clusters.get(name, CLUSTER_AGE_MS, () => platform.table.get(CLUSTERS, name));
  return async (event, invocation) => {
    using deadline = deadlineOf(invocation);
    const received = await readMemberRequest(platform, event, requestSchema, readCluster);
    if (!received) return;
    const { message } = received;
    if (message.type === 'notes') return await takeNotes(platform, { ...received, message });
    const beats = await beatsOf({ ...received, message });
    const request = { ...received, message: { ...message, beats } };
    const where = { pool: poolKey(request.cluster.name, request.pool.name), sender: request.sender.node };
    const decision = await record(platform, request);
    for (const { node, reason } of decision.refused) {
      // A repeated message repeats its beats, and that is no fault.
      platform.log[reason === 'replayed' ? 'debug' : 'warn']({ ...where, node, reason }, 'refused a heartbeat');
    }
    // A beat is accepted only once, so it is acted on even if the answer cannot be sent.
    const key = await access.signingKey(request.cluster);
    const client = () => access.client(request.cluster);
    const renewals = new Renewals(decision.accepted, client, platform.now, deadline.signal);
    const unsettled = needsSettling(platform, request, decision);
    await answer(platform, request, decision, renewals, key, versions).catch((err: unknown) =>
      platform.log.warn({ ...where, err }, 'could not answer a report'),
    );
    const failure = await renewals.ended;
    if (failure) platform.log.warn({ ...where, err: failure }, 'could not relay a heartbeat');
    if (await unsettled) await settle(platform, access, request, deadline.signal);
  };
}
