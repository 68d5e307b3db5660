// Removes a pool and all that hangs on it. Its item is closed first and deleted last, and records what is left to
// do, so that a removal that crashes or runs out of time goes on from there when it is repeated.
import type { NodeFate, Removal } from '../../lib/operator/api.ts';
import type { Member } from '../../lib/protocol/roster.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { Claims } from '../enrolment/claims.ts';
import { NodeCleaner } from '../enrolment/node-cleaner.ts';
import { deleteTokens } from '../enrolment/tokens.ts';
import { REPORTS } from '../network/items.ts';
import { NOTES } from '../notes/items.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { updateItem } from '../platform/table.ts';
import { LEASES, STATES } from '../pools/items.ts';
import { ClusterAccess } from './cluster-access.ts';
import { type Cluster, POOLS, type Pool, poolKey } from './items.ts';
import { type PoolName, requireCluster } from './lookup.ts';
import { announceRoster } from './roster.ts';

const BATCH_SIZE = 10;

/** One request's removals from one cluster. */
export class PoolRemover {
  readonly #access: ClusterAccess;
  readonly #cleaner: NodeCleaner;

  constructor(
    private readonly platform: Platform,
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
    private readonly fate: NodeFate = 'keep',
  ) {
    this.#access = new ClusterAccess(platform);
    this.#cleaner = new NodeCleaner({ platform, access: this.#access, cluster, signal });
  }

  get warnings(): string[] {
    return this.#cleaner.report.warnings;
  }

  get deletedNodes(): string[] | undefined {
    return this.#cleaner.report.deletedNodes;
  }

  /** Closes the pool to enrolment and lets its members go. Returns whether there is such a pool. */
  async empty(name: string, force: boolean): Promise<boolean> {
    this.signal.throwIfAborted();
    const { platform, cluster } = this;
    const key = poolKey(cluster.name, name);
    const pool = (await updateItem(platform.table, POOLS, key, (current) => current && closed(current, force)))?.value;
    if (!pool) return false;
    let leaving = pool.leaving ?? [];
    if (leaving.length > 0) await announceRoster(platform, cluster, pool, await this.#access.signingKey(cluster));
    while (leaving.length > 0) {
      this.signal.throwIfAborted();
      await forEachLimited(leaving.slice(0, BATCH_SIZE), BATCH_SIZE, (member) => this.#letGo(member));
      leaving = leaving.slice(BATCH_SIZE);
      await updateItem(platform.table, POOLS, key, (current) => current?.leaving && { ...current, leaving });
    }
    return true;
  }

  /** Deletes a pool that has been emptied. */
  async delete(name: string): Promise<void> {
    const { table, events } = this.platform;
    const cluster = this.cluster.name;
    await deleteTokens(table, { cluster, name });
    await table.delete(LEASES, poolKey(cluster, name));
    await table.delete(STATES, poolKey(cluster, name));
    await table.delete(NOTES, poolKey(cluster, name));
    await table.delete(REPORTS, poolKey(cluster, name));
    await events.put([{ type: 'PoolRemoved', detail: { cluster, pool: name } }]);
    await table.delete(POOLS, poolKey(cluster, name));
  }

  async #letGo(member: Member): Promise<void> {
    await this.platform.devices.remove(member.device);
    await this.#cleaner.clean(member, this.fate);
  }
}

function closed(pool: Pool, force: boolean): Pool | undefined {
  const { name, members, revoked = [], rosterVersion } = pool;
  if (pool.leaving) return undefined;
  const leaving = [...members, ...revoked];
  if (leaving.length > 0 && !force) {
    throw new Refusal(409, `Pool "${name}" has members (${leaving.length}). Use --force to disconnect them for good.`);
  }
  return {
    ...pool,
    members: [],
    revoked: undefined,
    leaving,
    rosterVersion: rosterVersion + 1,
  };
}

export async function removePool(
  platform: Platform,
  address: PoolName,
  { force, nodes }: { readonly force: boolean; readonly nodes: NodeFate },
  signal: AbortSignal,
): Promise<Removal> {
  const cluster = await requireCluster(platform.table, address.cluster);
  const remover = new PoolRemover(platform, cluster, signal, nodes);
  if (!(await remover.empty(address.name, force))) return { outcome: 'absent', warnings: [] };
  await new Claims(platform.table, cluster).releasePool(address.name, signal);
  await remover.delete(address.name);
  return { outcome: 'removed', warnings: remover.warnings, deletedNodes: remover.deletedNodes };
}
