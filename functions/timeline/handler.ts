// Keeps each domain event in the timeline, and on a schedule drops those that have grown old.
import { z } from 'zod';
import { eventDetailSchema, RETENTION_DAYS } from '../../lib/operator/timeline.ts';
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { DOMAIN_SOURCE } from '../events.ts';
import { deadlineOf, type Handler } from '../platform/invocation.ts';
import type { Platform } from '../platform/ports.ts';
import type { Table } from '../platform/table.ts';
import { isoTime } from '../registry/views.ts';
import { type Entry, keyOf, TIMELINE, timelinesOf } from './items.ts';
import { isDated, isRepeat } from './repeats.ts';

const deliverySchema = z.object({
  source: z.string(),
  'detail-type': z.string(),
  time: z.iso.datetime(),
  detail: eventDetailSchema,
});

async function record(table: Table, entry: Entry): Promise<void> {
  const [narrowest] = timelinesOf(entry.detail);
  const recent = isDated(entry) ? [] : await table.query(narrowest, { limit: 100 });
  if (
    isRepeat(
      entry,
      recent.map(({ value }) => value),
    )
  )
    return;
  // The fleet's copy comes first and goes last, because trimming finds the others by it.
  for (const timeline of timelinesOf(entry.detail).reverse()) await table.put(timeline, keyOf(entry), entry, undefined);
}

async function trim(table: Table, before: string, signal: AbortSignal): Promise<void> {
  for (let limit = 10; !signal.aborted; limit = 500) {
    const oldest = await table.query(TIMELINE, { descending: true, limit });
    const expired = oldest.filter(({ value }) => value.time < before);
    await forEachLimited(expired, 16, async ({ key, value }) => {
      for (const timeline of timelinesOf(value.detail)) await table.delete(timeline, key);
    });
    if (expired.length < limit) return;
  }
}

export function timelineHandler({ table, now }: Platform): Handler {
  return async (event, invocation) => {
    const { source, 'detail-type': type, time, detail } = deliverySchema.parse(event);
    if (source === DOMAIN_SOURCE) return record(table, { time: isoTime(Date.parse(time)), type, detail });
    using deadline = deadlineOf(invocation);
    await trim(table, isoTime(now() - RETENTION_DAYS * 86_400_000), deadline.signal);
  };
}
