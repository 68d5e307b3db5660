// Cuts a device off. The write to its pool comes first and decides: from then on every handler refuses the device,
// however long the broker takes. Nothing here needs the API server, and every step can be done again.
import { updateItem } from '../platform/table.ts';
import { forgetNode } from '../pools/forget.ts';
import { POOLS, type Pool, poolKey } from '../registry/items.ts';
import { announceRoster } from '../registry/roster.ts';
import { Claims } from './claims.ts';
import type { Desk, Holder } from './seats.ts';
import { type Settlement, settleTokens } from './token-uses.ts';

function withRevoked(pool: Pool, device: string, withdrawn: boolean): Pool | undefined {
  const { members, revoked = [], rosterVersion } = pool;
  const member = members.find((other) => other.device === device);
  if (member) {
    const others = members.filter((other) => other !== member);
    return {
      ...pool,
      members: others,
      revoked: [...revoked, { ...member, withdrawn }],
      rosterVersion: rosterVersion + 1,
    };
  }
  // The operator's word overrules the device's own, and never the other way round.
  const former = revoked.find((other) => other.device === device && other.withdrawn && !withdrawn);
  return former && { ...pool, revoked: revoked.map((other) => (other === former ? { ...other, withdrawn } : other)) };
}

/** The name stays taken. Returns the ids of the tokens that were revoked with the device. */
export async function cutOff(
  { platform, access, cluster }: Desk,
  { claim }: Holder,
  { by, tokens }: { readonly by: 'operator' | 'device'; readonly tokens: Settlement },
): Promise<string[]> {
  const { table } = platform;
  const { pool: name, node, device } = claim;
  const key = poolKey(cluster.name, name);
  const pool = await updateItem(
    table,
    POOLS,
    key,
    (current) => current && withRevoked(current, device, by === 'device'),
  );
  if (pool) await announceRoster(platform, cluster, pool.value, await access.signingKey(cluster));
  const revokedTokens = await settleTokens(platform, cluster, claim, tokens);
  await forgetNode(table, key, node);
  await platform.devices.remove(device);
  return revokedTokens;
}

export async function revokeNode(desk: Desk, holder: Holder): Promise<string[]> {
  const { platform, cluster } = desk;
  const { pool, node, device } = holder.claim;
  const revokedTokens = await cutOff(desk, holder, { by: 'operator', tokens: 'revoke' });
  await platform.events.put([{ type: 'NodeRevoked', detail: { cluster: cluster.name, pool, node } }]);
  platform.log.info({ cluster: cluster.name, pool, node, device }, 'revoked a node');
  return revokedTokens;
}

/** Frees the name of a device that has been cut off. */
export async function freeName({ platform: { table }, cluster }: Desk, { claim }: Holder): Promise<void> {
  const claims = new Claims(table, cluster);
  await claims.lapse(claim);
  await updateItem(table, POOLS, poolKey(cluster.name, claim.pool), (pool) => {
    const revoked = pool?.revoked?.filter(({ device }) => device !== claim.device);
    return pool && { ...pool, revoked: revoked?.length ? revoked : undefined };
  });
  await claims.release(claim);
}
