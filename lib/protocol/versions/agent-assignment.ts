// The cloud's word to one pool about its agents: which list holds, which side of it to take, and when.
// Each pulse has the assignment's stamp. A leader that holds another asks for the orders, and passes them on as they are.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { joinParts, ProtocolError, splitParts } from '../envelope.ts';
import { digestOf, digestSchema } from '../releases/signed-file.ts';
import { sealJson, unsealJson } from '../signatures.ts';

/** From a member, on the `versions` channel. */
export const agentRequestSchema = z.discriminatedUnion('type', [
  /** Answered with `agents`, whose body is `packAgentOrders`. Refused while the list names no agents. */
  z.object({ type: z.literal('agents'), id: z.int() }),
  /** Asks where a release that the list names can be downloaded. Answered with `link`. */
  z.object({ type: z.literal('locate-agent'), id: z.int(), sha256: digestSchema }),
]);

const agentAssignmentSchema = z.object({
  pool: z.string(),
  /** The cloud's tick when it was made. An assignment that is older than the one held is a replay. */
  generation: z.int(),
  /** A hash of the fields below. An assignment holds for as long as the pulse's `agents` equals this. */
  stamp: z.int(),
  /** The digest of the agent list. */
  list: digestSchema,
  channel: z.string(),
  /** With `previous` and no such release, a node that upgraded to `current` goes back to what it ran. Others stay. */
  take: z.enum(['current', 'previous']),
  /** The rollout was halted or aborted. A node that runs `current` leaves it now, whatever the window. */
  recalled: z.boolean().optional(),
  /** Rises when an operator retries. A node tries a release once for each value. */
  attempt: z.int(),
  /** The maintenance window that is open, or else the next, in ticks. Absent if any time will do. */
  window: z.object({ opensAt: z.int(), closesAt: z.int() }).optional(),
});
export type AgentAssignment = z.infer<typeof agentAssignmentSchema>;

export interface AgentOrders {
  readonly assignment: AgentAssignment;
  /** For `openAgentList`. Only the operator's signature on this says what may run. */
  readonly list: Buffer;
}

export function packAgentOrders({ assignment, list }: AgentOrders, clusterKey: KeyObject): Buffer {
  return joinParts([sealJson('assignment', assignment, clusterKey), list]);
}

/** Throws a `ProtocolError` unless the cluster's key sealed them, for this pool. */
export function openAgentOrders(packed: Buffer, clusterKey: KeyObject, pool: string): AgentOrders {
  const [sealed, list] = splitParts(packed);
  if (!sealed || !list) throw new ProtocolError('the agent assignment comes without its list');
  const assignment = unsealJson('assignment', sealed, clusterKey, agentAssignmentSchema);
  if (assignment.pool !== pool) throw new ProtocolError(`the agent assignment is for pool "${assignment.pool}"`);
  if (assignment.list !== digestOf(list)) throw new ProtocolError('the agent assignment is for another list');
  return { assignment, list };
}

/** Whether a node may begin an upgrade at this tick of the cloud's. */
export function isWindowOpen({ window }: Pick<AgentAssignment, 'window'>, tick: number): boolean {
  return !window || (window.opensAt <= tick && tick < window.closesAt);
}
