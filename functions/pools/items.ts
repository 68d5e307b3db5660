// What the cloud knows about a running pool. Both items are keyed by `poolKey`.
import { z } from 'zod';
import { NODE_STATES } from '../../lib/protocol/names.ts';
import type { Partition } from '../platform/table.ts';

const leaseSchema = z.object({
  epoch: z.number(),
  /** Absent until the first claim. */
  leader: z.string().optional(),
  expiresAt: z.number(),
  /** When this epoch began. */
  grantedAt: z.number().optional(),
  /** The id of the leader's last report. */
  reportId: z.number(),
  /** When other members' claims were first put to the leader, and whose, if it has not reported since. */
  challenge: z.object({ at: z.number(), claims: z.array(z.object({ node: z.string(), id: z.number() })) }).optional(),
  gone: z.array(z.string()),
  /** Each member's last accepted beat, kept while it can be replayed or says that the uplink is down. */
  beats: z.array(
    z.object({ node: z.string(), tick: z.number(), count: z.number(), uplink: z.boolean(), acceptedAt: z.number() }),
  ),
});
export type PoolLease = z.infer<typeof leaseSchema>;

/** What reports have said. Each report writes it once. */
export const LEASES: Partition<PoolLease> = { name: 'lease', schema: leaseSchema };

export const NO_LEASE: PoolLease = { epoch: 0, expiresAt: 0, reportId: 0, gone: [], beats: [] };

export function leaderAt(lease: PoolLease, now: number): string | undefined {
  return now < lease.expiresAt ? lease.leader : undefined;
}

const verdictSchema = z.object({
  epoch: z.number(),
  leader: z.string().optional(),
  /** A member is missing here until its Node has first been seen. */
  nodes: z.array(z.object({ name: z.string(), state: z.enum(NODE_STATES), since: z.number() })),
});
export type Verdict = z.infer<typeof verdictSchema>;

const inPool = z.object({ cluster: z.string(), pool: z.string() });
const poolEventSchema = z.union([
  z.object({ type: z.enum(['PoolDark', 'PoolReturned']), detail: inPool }),
  z.object({
    type: z.literal('LeaderChanged'),
    detail: inPool.extend({ leader: z.string(), epoch: z.number(), previous: z.string().optional() }),
  }),
  z.object({
    type: z.enum(['NodeDirect', 'NodeRelayed', 'NodeDead']),
    detail: inPool.extend({ node: z.string(), previous: z.enum(NODE_STATES).optional() }),
  }),
]);
export type PoolEvent = z.infer<typeof poolEventSchema>;

const statesSchema = z.object({
  current: verdictSchema,
  /** The events that led to `current`, until the bus has taken them. */
  owed: z.array(poolEventSchema.and(z.object({ at: z.number().optional() }))).optional(),
});
export type PoolStates = z.infer<typeof statesSchema>;

/** What was concluded from the reports and from the API server. It is written only when that changes. */
export const STATES: Partition<PoolStates> = { name: 'states', schema: z.compile(statesSchema), asJson: true };
