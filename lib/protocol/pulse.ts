// The cloud's signed answer to a report. The leader passes it on, so every member hears the cloud's own word.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { ProtocolError } from './envelope.ts';
import { sealJson, unsealJson } from './signatures.ts';

const pulseSchema = z.object({
  pool: z.string(),
  /** The cloud's time. Heartbeats are signed over it. */
  tick: z.int(),
  /** Rises with each grant of the lease; 0 before the first. */
  epoch: z.int(),
  /** Absent when the lease has run out. */
  leader: z.string().optional(),
  /** Members whose last heartbeat said that their uplink is down. */
  relayed: z.array(z.string()).optional(),
  /** In a metered pool, the members whose Leases the API server took a renewal of, on this report. */
  renewed: z.array(z.string()).optional(),
  /** At `confirmedAt`, the API server had no change that is not in the entries up to `seq`. */
  head: z.object({ seq: z.int(), digest: z.string(), confirmedAt: z.int() }).optional(),
  /** The version of the pool's network map, if it has one. */
  network: z.int().optional(),
  /** The stamp of the pool's agent assignment, if the version list names agents. */
  agents: z.int().optional(),
});
export type Pulse = z.infer<typeof pulseSchema>;
export type FeedHead = NonNullable<Pulse['head']>;

export function sealPulse(pulse: Pulse, clusterKey: KeyObject): Buffer {
  return sealJson('pulse', pulse, clusterKey);
}

export function openPulse(sealed: Buffer, clusterKey: KeyObject, pool: string): Pulse {
  const pulse = unsealJson('pulse', sealed, clusterKey, pulseSchema);
  if (pulse.pool !== pool) throw new ProtocolError(`the pulse is for pool "${pulse.pool}", not "${pool}"`);
  return pulse;
}
