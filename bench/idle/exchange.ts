// What the benchmark and the lab's measurement (test/lab/idle.measure.ts) hand each other, through files.
import { join } from 'node:path';
import { z } from 'zod';

/** Each is a pool behind a router of its own. */
export const SETUPS = ['native', 'default', 'metered'] as const;
export type Setup = (typeof SETUPS)[number];

export const ordersSchema = z.object({ nodes: z.int().min(1), seconds: z.int().min(1) });
export type Orders = z.infer<typeof ordersSchema>;

export const recordingSchema = z.object({
  /** Each router's public address. */
  routers: z.record(z.enum(SETUPS), z.ipv4()),
  /** When the pools were quiet, in milliseconds since 1970. */
  window: z.object({ from: z.number(), until: z.number() }),
  ports: z.object({ apiServer: z.int(), broker: z.int() }),
  /** The agents' TLS keys, in the format of SSLKEYLOGFILE. */
  keys: z.string(),
});
export type Recording = z.infer<typeof recordingSchema>;

export function filesIn(repository: string): Record<'folder' | 'orders' | 'recording' | 'capture', string> {
  const folder = join(repository, '.rockpool/bench/idle');
  const [orders, recording] = [join(folder, 'orders.json'), join(folder, 'recording.json')];
  return { folder, orders, recording, capture: join(folder, 'wan.pcap') };
}
