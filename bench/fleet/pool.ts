// What the cloud and the agents say about a fleet's one pool.
import { z } from 'zod';
import { KubeClient } from '../../lib/kube/client.ts';
import type { PoolStatus } from '../../lib/operator/status.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import type { DevFleet, DevNode } from '../../local/fleet/dev-fleet.ts';

export const USER_AGENT = 'rockpool-bench';

const agentStatusSchema = z.object({
  replica: z.object({ fresh: z.boolean() }),
  reads: z.object({ upstream: z.number() }),
  pool: z.object({
    role: z.string(),
    epoch: z.number(),
    cloud: z.boolean(),
    peers: z.array(z.string()),
    snapshots: z.object({ fromPeers: z.number(), fromCloud: z.number() }),
  }),
});
export type AgentStatus = z.infer<typeof agentStatusSchema>;

export function nodesOf(fleet: DevFleet): DevNode[] {
  return fleet.nodeNames.map((name) => fleet.node(name));
}

export async function agentStatus(node: DevNode, signal: AbortSignal): Promise<AgentStatus> {
  using client = KubeClient.connect(node.connection, USER_AGENT);
  return await client.get('/rockpool/status', agentStatusSchema, { signal });
}

export async function poolStatus(fleet: DevFleet): Promise<PoolStatus> {
  const [pool] = (await fleet.operator.status()).pools;
  if (!pool) throw new Error('the cloud has no pool');
  return pool;
}

/** The node that holds the cloud's lease. Throws unless there is one, and it knows. */
export async function confirmedLeader(fleet: DevFleet, signal: AbortSignal, except?: DevNode): Promise<DevNode> {
  const { leader, epoch } = await poolStatus(fleet);
  if (!leader) throw new Error('the pool has no leader');
  if (leader === except?.name) throw new Error(`${leader} still holds the lease`);
  const node = fleet.node(leader);
  const { pool } = await agentStatus(node, signal);
  if (pool.role !== 'leader' || pool.epoch !== epoch) throw new Error(`${leader} does not know that it leads`);
  return node;
}

/** Waits until every node is direct, connected, fresh and in sight of all the others. Gives their leader. */
export function untilWhole(fleet: DevFleet, signal: AbortSignal): Promise<DevNode> {
  const check = async (attempt: AbortSignal): Promise<DevNode> => {
    const { nodes, epoch, leader } = await poolStatus(fleet);
    for (const { name, state } of nodes) {
      if (state !== 'direct') throw new Error(`${name} is ${state}`);
      const { pool, replica } = await agentStatus(fleet.node(name), attempt);
      if (!pool.cloud) throw new Error(`${name} is not connected to the cloud`);
      if (!replica.fresh) throw new Error(`${name} has no fresh replica`);
      if (pool.peers.length < nodes.length - 1) throw new Error(`${name} has not found all its peers`);
      if (pool.epoch !== epoch || (name !== leader && pool.role !== 'follower')) {
        throw new Error(`${name} does not follow the leader`);
      }
    }
    return confirmedLeader(fleet, attempt);
  };
  return waitFor('the pool to be whole', check, { signal });
}
