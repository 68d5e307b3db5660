// A pool's agent assignment. It follows from the publication, the pool and the time, so none is ever stored.
import { createHash } from 'node:crypto';
import { onChannel } from '../../lib/protocol/releases/agent-list.ts';
import { DEFAULT_CHANNEL } from '../../lib/protocol/releases/channel.ts';
import { digestOf } from '../../lib/protocol/releases/signed-file.ts';
import type { AgentAssignment, AgentOrders } from '../../lib/protocol/versions/agent-assignment.ts';
import { isChange } from '../../lib/protocol/versions/agent-offers.ts';
import { openingAt } from '../../lib/protocol/versions/window-times.ts';
import type { Cluster, Pool } from '../registry/items.ts';
import type { Publication } from './items.ts';
import { isReverted, takeOf } from './waves.ts';

/** For a window in a zone that this runtime does not know. */
const NEVER = { opensAt: 0, closesAt: 0 };

/** Undefined while the list names no agents. */
export function agentOrdersOf(
  { agents, rollout }: Publication,
  cluster: Pick<Cluster, 'name' | 'labels'>,
  pool: Pick<Pool, 'name' | 'labels' | 'settings'>,
  now: number,
): AgentOrders | undefined {
  if (!agents) return undefined;
  const { channel = DEFAULT_CHANNEL, maintenanceWindow } = pool.settings;
  const offer = onChannel(agents.channels, channel);
  // A rollout of other things must not change the stamp, or each of its waves would cost the pool a fetch.
  const isMoved = offer !== undefined && isChange(offer);
  const list = Buffer.from(agents.signed);
  const terms: Omit<AgentAssignment, 'pool' | 'generation' | 'stamp'> = {
    list: digestOf(list),
    channel,
    take: isMoved ? takeOf(rollout, { cluster, pool, agents }) : 'current',
    recalled: (isMoved && isReverted(rollout)) || undefined,
    attempt: rollout.retries ?? 0,
    window: maintenanceWindow === undefined ? undefined : (openingAt(maintenanceWindow, now) ?? NEVER),
  };
  const stamp = createHash('sha256').update(JSON.stringify(terms)).digest().readUInt32BE();
  return { assignment: { pool: pool.name, generation: now, stamp, ...terms }, list };
}
