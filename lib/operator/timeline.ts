// The operator API's timeline: the domain events of the last 30 days.
import { z } from 'zod';
import { withQuery } from '../kube/client.ts';
import type { OperatorClient } from './client.ts';

export const RETENTION_DAYS = 30;
export const MAX_EVENTS_PER_PAGE = 1000;

/** The fields of every event's detail. A later release may add more, and more types. */
export const eventDetailSchema = z
  .looseObject({
    cluster: z.string(),
    pool: z.string(),
    node: z.string(),
    leader: z.string(),
    /** A node's state, or a pool's leader, before. */
    previous: z.string(),
    /** Of a rollout. */
    sequence: z.number(),
    wave: z.string(),
    workload: z.string(),
    reason: z.string(),
    budget: z.number(),
    used: z.number(),
    forecast: z.number(),
  })
  .partial();

export const timelineEventSchema = z.object({
  id: z.string(),
  time: z.iso.datetime(),
  type: z.string(),
  detail: eventDetailSchema,
});
export type TimelineEvent = z.infer<typeof timelineEventSchema>;

/** Newest first. A page may be empty and still have a `next`. */
const timelinePageSchema = z.object({ items: z.array(timelineEventSchema), next: z.string().optional() });

export interface EventFilter {
  readonly cluster?: string;
  /** Needs `cluster`. */
  readonly pool?: string;
  /** Its own events. With `pool`, also the pool's going dark and returning. */
  readonly node?: string;
  readonly types?: readonly string[];
  /** The sequence of a version list. */
  readonly rollout?: number;
  /** Both are inclusive. */
  readonly since?: string;
  readonly until?: string;
  /** @default 100 */
  readonly limit?: number;
}

/** The newest events that match, oldest first. */
export async function readEvents(operator: OperatorClient, filter: EventFilter = {}): Promise<TimelineEvent[]> {
  const { types, limit = 100, ...rest } = filter;
  const events: TimelineEvent[] = [];
  let after: string | undefined;
  do {
    const query = { ...rest, type: types?.join(), limit: Math.min(limit - events.length, MAX_EVENTS_PER_PAGE), after };
    const page = await operator.call('GET', withQuery('/v1/events', query), timelinePageSchema);
    events.push(...page.items);
    after = page.next;
  } while (after && events.length < limit);
  return events.reverse();
}

/** An event may be stored this long after a later one: its delivery is retried, and so is its sender. */
const LATENESS_MS = 120_000;
const MAX_NEWS = 10_000;

/** Gives each event once, as it is stored. It goes by the cloud's clock only. */
export class EventFollower {
  #recent: readonly TimelineEvent[] = [];
  #since: string | undefined;
  #isStarted = false;

  constructor(private readonly filter: EventFilter) {}

  /** At first the newest that the filter's limit allows, and after that all that are new. */
  async read(operator: OperatorClient): Promise<TimelineEvent[]> {
    const since = this.#since ?? this.filter.since;
    const events = await readEvents(operator, { ...this.filter, since, ...(this.#isStarted && { limit: MAX_NEWS }) });
    const known = new Set(this.#recent.map(({ id }) => id));
    const [oldest, newest] = [events[0], events.at(-1)];
    // What the first read's limit left out is not news.
    const isCut = !this.#isStarted && events.length === (this.filter.limit ?? 100);
    if (oldest && newest) {
      const floor = isCut ? oldest.time : since;
      const lookBack = new Date(Date.parse(newest.time) - LATENESS_MS).toISOString();
      this.#since = floor && floor > lookBack ? floor : lookBack;
    }
    // The limit may have parted events of one instant.
    const parted = isCut && oldest ? { since: oldest.time, until: oldest.time, limit: MAX_NEWS } : undefined;
    const older = parted ? await readEvents(operator, { ...this.filter, ...parted }) : [];
    this.#recent = [...older.filter(({ id }) => oldest && id > oldest.id), ...events];
    this.#isStarted = true;
    return events.filter(({ id }) => !known.has(id));
  }
}
