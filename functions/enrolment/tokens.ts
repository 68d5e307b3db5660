// Makes and revokes join tokens. Only a hash of each is stored.
import { createHash } from 'node:crypto';
import { generateToken, parseToken } from '../../lib/operator/join-token.ts';
import { DEFAULT_TOKEN_SECONDS, type NewToken, type TokenTerms, type TokenView } from '../../lib/operator/tokens.ts';
import { CLUSTER_AGENT_POOL } from '../../lib/protocol/names.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { type Table, updateItem } from '../platform/table.ts';
import type { Cluster } from '../registry/items.ts';
import { findPool, noSuchPool, type PoolName, poolBeingRemoved, requireActiveCluster } from '../registry/lookup.ts';
import { isoTime } from '../registry/views.ts';
import { TOKENS, type Token, tokenKey } from './items.ts';

/** For this long, a node that comes late is told that its token expired, and not that it is unknown. */
const KEEP_EXPIRED_MS = 7 * 24 * 3600_000;

export const hashOf = (text: string): string => createHash('sha256').update(text).digest('hex');

export function stateOf(token: Token, now: number): TokenView['state'] {
  if (token.revoked) return 'revoked';
  if (token.usedBy.length >= token.maxUses) return 'spent';
  return now < token.expiresAt ? 'valid' : 'expired';
}

export function tokenView(token: Token, now: number): TokenView {
  const { id, cluster, pool, node, maxUses } = token;
  const times = { createdAt: isoTime(token.createdAt), expiresAt: isoTime(token.expiresAt) };
  return { id, cluster, pool, node, state: stateOf(token, now), uses: token.usedBy.length, maxUses, ...times };
}

/** Of one pool: all, or those that `isDoomed` picks. */
export async function deleteTokens(
  table: Table,
  { cluster, name }: PoolName,
  isDoomed: (token: Token) => boolean = () => true,
): Promise<void> {
  const tokens = await table.query(TOKENS, { prefix: tokenKey({ cluster, pool: name, id: '' }) });
  const doomed = tokens.filter(({ value }) => isDoomed(value));
  await forEachLimited(doomed, 10, ({ key }) => table.delete(TOKENS, key));
}

type Grant = Pick<Token, 'cluster' | 'pool' | 'clusterUid' | 'poolCreatedAt' | 'maxUses' | 'node'>;

async function issue(platform: Pick<Platform, 'table' | 'now'>, grant: Grant, ttlSeconds: number): Promise<NewToken> {
  const { table } = platform;
  const now = platform.now();
  await deleteTokens(
    table,
    { cluster: grant.cluster, name: grant.pool },
    ({ expiresAt }) => expiresAt <= now - KEEP_EXPIRED_MS,
  );
  const { id, text } = generateToken(grant.cluster, grant.pool);
  const times = { createdAt: now, expiresAt: now + ttlSeconds * 1000 };
  const token: Token = { ...grant, ...times, id, hash: hashOf(text), usedBy: [], revoked: false };
  if (!(await table.put(TOKENS, tokenKey(token), token, undefined))) throw new Error(`token ${id} exists already`);
  return { ...tokenView(token, now), token: text };
}

export async function createToken(
  platform: Platform,
  address: PoolName,
  { ttlSeconds, maxUses, node }: TokenTerms,
): Promise<NewToken> {
  const cluster = await requireActiveCluster(platform.table, address.cluster);
  const pool = await findPool(platform.table, address);
  if (!pool) throw noSuchPool(address);
  if (pool.leaving) throw poolBeingRemoved(address);
  const place = { cluster: cluster.name, clusterUid: cluster.uid, pool: pool.name, poolCreatedAt: pool.createdAt };
  return issue(platform, { ...place, maxUses, node }, ttlSeconds);
}

/** For one use, by the cluster's add-on agent. The present agent stays until the token is used. */
export function createClusterAgentToken(
  platform: Pick<Platform, 'table' | 'now'>,
  { name, uid, createdAt }: Cluster,
  ttlSeconds = DEFAULT_TOKEN_SECONDS,
): Promise<NewToken> {
  const place = { cluster: name, clusterUid: uid, pool: CLUSTER_AGENT_POOL, poolCreatedAt: createdAt };
  return issue(platform, { ...place, maxUses: 1 }, ttlSeconds);
}

/** Undefined for a token that this fleet does not have. */
export async function stateOfToken(
  platform: Pick<Platform, 'table' | 'now'>,
  text: string,
): Promise<TokenView['state'] | undefined> {
  const name = parseToken(text);
  const token = name && (await platform.table.get(TOKENS, tokenKey(name)))?.value;
  return token?.hash === hashOf(text) ? stateOf(token, platform.now()) : undefined;
}

export async function revokeToken(platform: Platform, id: string): Promise<TokenView> {
  const { table } = platform;
  const found = (await table.query(TOKENS)).find(({ value }) => value.id === id);
  const revoked =
    found && (await updateItem(table, TOKENS, found.key, (token) => token && { ...token, revoked: true }));
  if (!revoked) throw new Refusal(404, `There is no token ${id}. See "rockpool token list".`);
  return tokenView(revoked.value, platform.now());
}
