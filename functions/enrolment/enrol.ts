// Trades a join token for a place on a roster and a certificate. Every step can be done again, and the write
// that adds the member is the point of no return: a refusal before it undoes all, and a crash after it is finished
// by the device's retry.
import { provenKeyOf, publicKeyOf } from '../../lib/pki/certificates.ts';
import type { Bootstrap, EnrolmentAnswer, EnrolmentRequest } from '../../lib/protocol/enrolment.ts';
import { MAX_POOL_SIZE } from '../../lib/protocol/names.ts';
import { keysOf, type Member } from '../../lib/protocol/roster.ts';
import { Refusal } from '../platform/http.ts';
import { type Table, updateItem } from '../platform/table.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from '../registry/items.ts';
import { findPool, requireFeature } from '../registry/lookup.ts';
import { announceRoster } from '../registry/roster.ts';
import { mintBootstrap } from './bootstrap.ts';
import { Claims, type Seat } from './claims.ts';
import { deviceIdOf, JOIN_WINDOW_MS, type Token } from './items.ts';
import { lookUpNode, proveName } from './own-node.ts';
import { cutOff, freeName } from './revoke.ts';
import { rotationTime } from './rotation.ts';
import { type Desk, enrolmentOf, findHolder } from './seats.ts';
import { refundUse, refuseToken, requireUsable, spendUse } from './token-uses.ts';

interface Destination {
  readonly cluster: Cluster;
  readonly pool: Pool;
}

const poolRemoved = (): Refusal => refuseToken('is for a pool that has been removed');

const deadKey = (): Refusal =>
  new Refusal(403, "This device's key has been revoked or replaced. Reset the node, and join it with a new token.");

function isOpenTo(token: Token, pool: Pool | undefined): pool is Pool {
  return pool?.createdAt === token.poolCreatedAt && !pool.leaving;
}

async function destinationOf(table: Table, token: Token): Promise<Destination | undefined> {
  // The pool first: its version then never pairs with a grace period older than the one that it was raised for.
  const pool = await findPool(table, { cluster: token.cluster, name: token.pool });
  const cluster = (await table.get(CLUSTERS, token.cluster))?.value;
  return cluster?.uid === token.clusterUid && !cluster.removing && isOpenTo(token, pool)
    ? { cluster, pool }
    : undefined;
}

/** Refuses a key that the pool has known and no longer accepts. */
function isMember({ members, revoked = [] }: Pool, { node, device, key }: Member): boolean {
  const member = members.find((other) => other.device === device);
  if (revoked.some((other) => other.device === device) || (member && !keysOf(member).includes(key))) throw deadKey();
  return member?.node === node;
}

/** A revoked node keeps its place for the device that will replace it. */
function requireRoom({ name, members, revoked = [] }: Pool, node: string): void {
  if (members.length + revoked.filter((other) => other.node !== node).length < MAX_POOL_SIZE) return;
  throw new Refusal(409, `Pool "${name}" is full at ${MAX_POOL_SIZE} nodes. Enrol this node in another pool.`);
}

async function addMember(table: Table, token: Token, member: Member): Promise<void> {
  await updateItem(table, POOLS, poolKey(token.cluster, token.pool), (pool) => {
    if (!isOpenTo(token, pool)) throw poolRemoved();
    if (isMember(pool, member)) return undefined;
    requireRoom(pool, member.node);
    return { ...pool, members: [...pool.members, member], rosterVersion: pool.rosterVersion + 1 };
  });
}

/** The operator's token for one name succeeds a revoked holder of it, whose revocation may not have been finished. */
async function succeed(desk: Desk, node: string): Promise<void> {
  const former = await findHolder(desk.platform.table, desk.cluster, node);
  if (!former || former.standing === 'member') return;
  await cutOff(desk, former, { by: 'operator', tokens: 'keep' });
  await freeName(desk, former);
}

async function admit(desk: Desk, claims: Claims, token: Token, pool: Pool, applicant: Member): Promise<void> {
  const { table, now } = desk.platform;
  const { node, device, key } = applicant;
  const seat: Seat = { pool: pool.name, node, device };
  try {
    // Checked before any write too, so that a request that cannot succeed gets in nobody's way.
    requireUsable(token, device, now());
    if (isMember(pool, applicant)) return;
    requireRoom(pool, node);
    if (token.node) await succeed(desk, node);
    await claims.requireFree(seat);
    const proven = token.node !== undefined || (await proveName(desk, node, key));
    await claims.take(seat, key, now());
    await spendUse(table, token, device, now());
    await addMember(table, token, {
      ...applicant,
      rotateAt: rotationTime(device, now()),
      unproven: !proven || undefined,
    });
  } catch (error) {
    // After a 503 the claims may be those of this device's other request, which is still running.
    if (error instanceof Refusal && error.status !== 503 && !(await claims.isSeated(seat))) {
      if (await claims.held(seat)) await refundUse(table, token, device);
      await claims.release(seat);
    }
    throw error;
  }
}

async function bootstrapFor(desk: Desk, claims: Claims, seat: Seat): Promise<Bootstrap> {
  const claimedAt = (await claims.held(seat))?.claimedAt ?? 0;
  if (desk.platform.now() - claimedAt > JOIN_WINDOW_MS) {
    throw new Refusal(403, 'This device enrolled over an hour ago. Reset the node, and join it with a new token.');
  }
  const isNew = !(await lookUpNode(desk, seat.node));
  const bootstrap = await mintBootstrap(desk, seat.device);
  if (isNew) await claims.expectNode(seat, Date.parse(bootstrap.expiresAt));
  return bootstrap;
}

export async function enrol(
  office: Omit<Desk, 'cluster'>,
  token: Token,
  { node, signingRequest, kubeadm }: EnrolmentRequest & { readonly node: string },
): Promise<EnrolmentAnswer> {
  const { platform, access } = office;
  const { table, devices, fleet } = platform;
  if (token.node && token.node !== node) throw refuseToken(`is for the node "${token.node}", not "${node}"`);
  const key = await provenKeyOf(signingRequest);
  const before = await destinationOf(table, token);
  if (!before) throw poolRemoved();
  if (kubeadm) requireFeature(before.cluster, 'kubeadm');

  const known = [...before.pool.members, ...(before.pool.revoked ?? [])].find((member) => keysOf(member).includes(key));
  const device = known?.device ?? deviceIdOf(fleet, token.clusterUid, key);
  const where = { cluster: token.cluster, pool: token.pool };
  const seat: Seat = { pool: token.pool, node, device };
  const claims = new Claims(table, before.cluster);
  await admit({ ...office, cluster: before.cluster }, claims, token, before.pool, { node, device, key });
  const issued = (await claims.held(seat))?.certificate;
  const isCurrent = issued !== undefined && publicKeyOf(issued) === key;
  const certificate = isCurrent ? issued : await devices.register({ fleet, ...where, device }, signingRequest);

  const after = await destinationOf(table, token);
  if (!after?.pool.members.some((member) => member.device === device)) {
    // The removal may have dealt with this member before its device was registered.
    await devices.remove(device);
    throw after ? deadKey() : poolRemoved();
  }
  const desk = { ...office, cluster: after.cluster };
  if (!issued) {
    await announceRoster(platform, after.cluster, after.pool, await access.signingKey(after.cluster));
    await platform.events.put([{ type: 'NodeEnrolled', detail: { ...where, node } }]);
    await claims.complete(seat, certificate);
    platform.log.info({ ...where, node, device, tokenId: token.id }, 'enrolled a node');
  }
  const bootstrap = kubeadm ? await bootstrapFor(desk, claims, seat) : undefined;
  return { ...(await enrolmentOf(desk, after.pool, seat, certificate)), bootstrap };
}
