// All that the state machine remembers. It is stored before any of it is acted on.
import { z } from 'zod';
import { configSchema, DEFAULT_CONFIG } from '../config.ts';
import { minorStateSchema } from './minor.ts';
import { successionSchema } from './succession.ts';
import { NEW_TRACK, type Stocked, trackSchema } from './track.ts';

export const memorySchema = z.object({
  format: z.literal(1),
  /** The last that was valid. */
  config: configSchema,
  minor: minorStateSchema.optional(),
  cluster: trackSchema,
  /** While the manager of an abandoned release is left to undo that release. */
  retreat: z.object({ spentMs: z.number() }).optional(),
  pools: z.array(z.object({ name: z.string(), track: trackSchema })),
  succession: successionSchema,
});
export type Memory = z.infer<typeof memorySchema>;
export type Tracks = Pick<Memory, 'cluster' | 'pools'>;

export const NEW_MEMORY: Memory = { format: 1, config: DEFAULT_CONFIG, cluster: NEW_TRACK, pools: [], succession: {} };

const TIMERS = new Set(['spentMs', 'healthyMs', 'rival', 'ailing']);

/** Timers change at every step, and losing a little of them does no harm. */
export function changeBetween(before: Memory, after: Memory): 'none' | 'timers' | 'decisions' {
  if (JSON.stringify(before) === JSON.stringify(after)) return 'none';
  const [a, b] = [before, after].map((memory) =>
    JSON.stringify(memory, (key, value: unknown) => (TIMERS.has(key) ? undefined : value)),
  );
  return a === b ? 'timers' : 'decisions';
}

/** Those that run, and those that may have to run again with the cloud away. */
export function releasesIn({ cluster, pools }: Memory): Stocked[] {
  const tracks = [cluster, ...pools.map(({ track }) => track)];
  return tracks.flatMap(({ good, trial }) => [good ?? [], trial?.release ?? []].flat());
}
