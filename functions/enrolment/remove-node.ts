// Removes a node, at an operator's word or its own. Its name is freed last, so that a repeat finds what is left.
import type { NodeFate, Removal } from '../../lib/operator/api.ts';
import { isSignedBy, type SignedPetition } from '../../lib/protocol/petition.ts';
import { keysOf } from '../../lib/protocol/roster.ts';
import { Claims, isUnderWay, underWay } from './claims.ts';
import { type Claim, JOIN_WINDOW_MS } from './items.ts';
import { type Fate, NodeCleaner } from './node-cleaner.ts';
import { cutOff, freeName } from './revoke.ts';
import { type Desk, findClaim, findHolder, type Holder, searchHolder } from './seats.ts';
import { type Settlement, settleTokens } from './token-uses.ts';
import { deleteTokens } from './tokens.ts';

const ABSENT: Removal = { outcome: 'absent', warnings: [] };

async function finish(desk: Desk, holder: Holder, fate: Fate): Promise<Removal> {
  const { platform, cluster } = desk;
  const { pool, node, device } = holder.claim;
  const cleaner = new NodeCleaner(desk);
  await cleaner.clean(holder.member, fate);
  await platform.events.put([{ type: 'NodeRemoved', detail: { cluster: cluster.name, pool, node } }]);
  await freeName(desk, holder);
  platform.log.info({ cluster: cluster.name, pool, node, device }, 'removed a node');
  return { outcome: 'removed', ...cleaner.report };
}

/** What an enrolment or a removal left when it died. */
async function dropClaim({ platform, cluster }: Desk, claim: Claim, tokens: Settlement): Promise<Removal> {
  if (isUnderWay(claim, platform.now())) throw underWay(claim.node);
  await settleTokens(platform, cluster, claim, tokens);
  await new Claims(platform.table, cluster).release(claim);
  return { outcome: 'removed', warnings: [] };
}

export async function removeNode(desk: Desk, node: string, fate: NodeFate): Promise<Removal> {
  const { table } = desk.platform;
  const claim = await findClaim(table, desk.cluster, node);
  const holder = await searchHolder(desk, node);
  if (!holder) return claim ? dropClaim(desk, claim, 'keep') : ABSENT;
  await cutOff(desk, holder, { by: 'operator', tokens: 'keep' });
  await deleteTokens(table, holder.pool, (token) => token.node === node);
  return finish(desk, holder, fate);
}

/** Whoever cannot sign for the name is told what it would be told if nobody had it. */
export async function leave(desk: Desk, node: string, signed: SignedPetition): Promise<Removal> {
  const { platform, cluster } = desk;
  const claim = await findClaim(platform.table, cluster, node);
  const holder = await findHolder(platform.table, cluster, node);
  if (!holder) return claim?.key && isSignedBy(signed, claim.key) ? dropClaim(desk, claim, 'refund') : ABSENT;
  if (!keysOf(holder.member).some((key) => isSignedBy(signed, key))) return ABSENT;
  if (holder.standing === 'revoked') {
    return { ...ABSENT, warnings: [`This device was revoked. To free its name, run "rockpool node remove ${node}".`] };
  }
  const { claimedAt, madeNodeBy } = holder.claim;
  await cutOff(desk, holder, { by: 'device', tokens: platform.now() - claimedAt < JOIN_WINDOW_MS ? 'refund' : 'keep' });
  return finish(desk, holder, madeNodeBy === undefined ? 'keep' : { madeBy: madeNodeBy });
}
