// The operator API's route for the timeline. A removed cluster or pool can still be asked about.
import { z } from 'zod';
import type { Page } from '../../lib/operator/api.ts';
import { EVENT_TYPES } from '../../lib/operator/event-types.ts';
import { MAX_EVENTS_PER_PAGE, type TimelineEvent } from '../../lib/operator/timeline.ts';
import { clusterNameSchema, nodeNameSchema, poolNameSchema } from '../../lib/protocol/names.ts';
import { pagingSchema, queryOf, type Routes } from '../operator/call.ts';
import { json } from '../platform/http.ts';
import type { Table } from '../platform/table.ts';
import { type Entry, keyAt, timelinesOf } from './items.ts';

/** One call reads no more than about this many, however few of them match. */
const MOST_READ = 5000;
/** Under one read unit, which is all that a watcher needs while nothing happens. */
const FIRST_READ = 10;

const time = z.iso.datetime({ offset: true });
const querySchema = pagingSchema
  .extend({
    cluster: clusterNameSchema.optional(),
    pool: poolNameSchema.optional(),
    node: nodeNameSchema.optional(),
    type: z
      .string()
      .transform((text) => text.split(','))
      .pipe(z.array(z.enum(EVENT_TYPES)))
      .optional(),
    rollout: z.coerce.number().int().min(1).optional(),
    since: time.optional(),
    until: time.optional(),
    limit: z.coerce.number().int().min(1).max(MAX_EVENTS_PER_PAGE).default(100),
  })
  .refine(({ cluster, pool }) => cluster || !pool, { error: 'give the cluster that the pool is in' })
  .refine(({ cluster, rollout }) => !cluster || !rollout, { error: 'a rollout is of the fleet, so give no cluster' });
type Query = z.infer<typeof querySchema>;

function matches({ type, detail }: Entry, query: Query): boolean {
  if (query.type && !query.type.some((wanted) => wanted === type)) return false;
  if (!query.node) return true;
  // A node has no event of its own for going dark.
  if (type === 'PoolDark' || type === 'PoolReturned') return query.pool !== undefined;
  return (type === 'LeaderChanged' ? [detail.leader, detail.previous] : [detail.node]).includes(query.node);
}

async function readTimeline(table: Table, query: Query): Promise<Page<TimelineEvent>> {
  const [timeline] = timelinesOf({ cluster: query.cluster, pool: query.pool, sequence: query.rollout });
  const since = query.since ? Date.parse(query.since) : Number.NEGATIVE_INFINITY;
  const items: TimelineEvent[] = [];
  let after = query.after ?? (query.until && keyAt(query.until));
  for (let read = 0, limit = FIRST_READ; read < MOST_READ; read += limit, limit = Math.min(4 * limit, 1000)) {
    const batch = await table.query(timeline, { after, limit });
    for (const { key, value } of batch) {
      if (Date.parse(value.time) < since) return { items };
      if (matches(value, query)) items.push({ id: key, ...value });
      if (items.length === query.limit) return { items, next: key };
      after = key;
    }
    if (batch.length < limit) return { items };
  }
  return { items, next: after };
}

export const timelineRoutes: Routes = {
  '/v1/events': { GET: async (call) => json(200, await readTimeline(call.platform.table, queryOf(querySchema, call))) },
};
