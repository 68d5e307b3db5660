// Where the timeline is kept. An event is stored once for the fleet and once for each place that it is about, so that
// one pool's story is read without reading every other's.
import { createHash } from 'node:crypto';
import { EVENT_TYPES } from '../../lib/operator/event-types.ts';
import { type TimelineEvent, timelineEventSchema } from '../../lib/operator/timeline.ts';
import type { Partition } from '../platform/table.ts';

export type Entry = Omit<TimelineEvent, 'id'>;
export type Place = Pick<Entry['detail'], 'cluster' | 'pool' | 'sequence'>;

const entrySchema = timelineEventSchema.omit({ id: true });
const timelineAt = (path: string): Partition<Entry> => ({ name: `timeline${path}`, schema: entrySchema });

export const TIMELINE = timelineAt('');

/** The narrowest first, and the fleet's last. */
export function timelinesOf({ cluster, pool, sequence }: Place): [Partition<Entry>, ...Partition<Entry>[]] {
  if (sequence !== undefined) return [timelineAt(`/_rollout/${sequence}`), TIMELINE];
  if (!cluster) return [TIMELINE];
  const wider = timelineAt(`/${cluster}`);
  return pool ? [timelineAt(`/${cluster}/${pool}`), wider, TIMELINE] : [wider, TIMELINE];
}

const END_OF_TIME = 10 ** 15 - 1;

/** Keys count down, so that the newest event is first. Those of this instant or before come after this key. */
export function keyAt(time: string): string {
  return String(END_OF_TIME - Date.parse(time)).padStart(15, '0');
}

/** The same for the same news, in whatever order its fields come. */
export function digestOf({ type, detail }: Omit<Entry, 'time'>): string {
  const fields = JSON.stringify([type, detail], Object.keys(detail).sort());
  return createHash('sha256').update(fields).digest('hex').slice(0, 16);
}

/** A second delivery of an event has the key of the first. */
export function keyOf(entry: Entry): string {
  const types: readonly string[] = EVENT_TYPES;
  return `${keyAt(entry.time)}-${899 - types.indexOf(entry.type)}-${digestOf(entry)}`;
}
