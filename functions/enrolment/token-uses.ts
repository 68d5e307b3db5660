// Checks the join token that a device shows, and counts its uses.
import { timingSafeEqual } from 'node:crypto';
import { parseToken } from '../../lib/operator/join-token.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { type Table, updateItem } from '../platform/table.ts';
import type { Cluster } from '../registry/items.ts';
import { isoTime } from '../registry/views.ts';
import { Claims } from './claims.ts';
import { type Claim, TOKENS, type Token, tokenKey } from './items.ts';
import { hashOf, stateOf } from './tokens.ts';

export function refuseToken(cause: string): Refusal {
  return new Refusal(403, `The join token ${cause}. Make another with "rockpool token create".`);
}

/** The stored token that this text is. Whoever lacks the secret learns nothing, not even which pools exist. */
export async function authenticate(table: Table, given: string): Promise<Token> {
  const text = given.trim();
  const name = parseToken(text);
  if (!name) throw refuseToken('is malformed or cut short');
  const token = (await table.get(TOKENS, tokenKey(name)))?.value;
  if (token && timingSafeEqual(Buffer.from(token.hash), Buffer.from(hashOf(text)))) return token;
  throw refuseToken('is not known to this fleet');
}

/** A device that has spent a use may finish or repeat its enrolment, until the token is revoked. */
export function requireUsable(token: Token, device: string, now: number): void {
  const state = stateOf(token, now);
  if (state === 'revoked') throw refuseToken('has been revoked');
  if (state === 'valid' || token.usedBy.includes(device)) return;
  throw refuseToken(state === 'spent' ? 'has no uses left' : `expired at ${isoTime(token.expiresAt)}`);
}

export async function spendUse(table: Table, read: Token, device: string, now: number): Promise<void> {
  await updateItem(table, TOKENS, tokenKey(read), (token) => {
    if (!token) throw refuseToken('is for a pool that has been removed');
    requireUsable(token, device, now);
    return token.usedBy.includes(device) ? undefined : { ...token, usedBy: [...token.usedBy, device] };
  });
}

export async function refundUse(table: Table, read: Token, device: string): Promise<void> {
  await updateItem(table, TOKENS, tokenKey(read), (token) =>
    token?.usedBy.includes(device) ? { ...token, usedBy: token.usedBy.filter((user) => user !== device) } : undefined,
  );
}

/**
 * What becomes of the use that a departing device made of a token. `keep` leaves it spent. `revoke` also revokes the
 * token if it could admit anyone else, since the device may still hold it.
 */
export type Settlement = 'refund' | 'keep' | 'revoke';

/** Stands in `usedBy` for a device that may not come back on the strength of that use. */
const DEPARTED = 'departed';

/** Returns the ids of the tokens that it revoked. */
export async function settleTokens(
  { table, now }: Pick<Platform, 'table' | 'now'>,
  cluster: Cluster,
  claim: Claim,
  settlement: Settlement,
): Promise<string[]> {
  const { pool, device } = claim;
  const tokens = await table.query(TOKENS, { prefix: tokenKey({ cluster: cluster.name, pool, id: '' }) });
  const revokedIds: string[] = [];
  for (const { key, value: read } of tokens.filter(({ value }) => value.usedBy.includes(device))) {
    const revoke = settlement === 'revoke' && stateOf(read, now()) === 'valid';
    await updateItem(table, TOKENS, key, async (token) => {
      // Asked after the token is read, since an enrolment claims before it spends. A later one's use stays spent.
      const refunds = settlement === 'refund' && !(await new Claims(table, cluster).isOutdated(claim));
      const substitute = refunds ? [] : [DEPARTED];
      const usedBy = token?.usedBy.flatMap((user) => (user === device ? substitute : [user])) ?? [];
      return token && { ...token, usedBy, revoked: token.revoked || revoke };
    });
    if (revoke) revokedIds.push(read.id);
  }
  return revokedIds;
}
