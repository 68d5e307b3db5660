// All that the page can ask for, each at /api/NAME. The page's types come from this table.
import type { OperatorClient } from '../../lib/operator/client.ts';
import { listReports } from '../../lib/operator/monitoring.ts';
import { readRollout } from '../../lib/operator/rollouts.ts';
import { StatusFollower } from '../../lib/operator/status/follower.ts';
import { readEvents } from '../../lib/operator/timeline.ts';
import { USAGE_STEPS } from '../../lib/operator/usage.ts';
import { clusterAddons } from './addon-versions.ts';
import type { Connection } from './connection.ts';
import { shownEvent } from './events.ts';
import { overviewOf } from './overview.ts';
import { poolDetail, type Snapshot, searchNodes } from './pool-detail.ts';
import { type Reading, SharedRead, SharedReads } from './shared-read.ts';

const MOST_EVENTS = { fleet: 200, pool: 30 };

type Query = Readonly<Partial<Record<'cluster' | 'pool' | 'step' | 'q', string>>>;
type View<T> = (query: Query) => Promise<Reading<T>>;

export function viewsOf(connection: Connection, name: string, intervalMs: number) {
  const follower = new StatusFollower();
  const fleet = new SharedRead(async (): Promise<Snapshot> => {
    const status = await connection.use((operator) => follower.read(operator));
    return { status, overview: overviewOf(name, status) };
  }, intervalMs);

  function ofFleet<T>(pick: (snapshot: Snapshot, query: Query) => T): View<T> {
    return async (query) => {
      const reading = await fleet.get();
      return { ...reading, value: reading.value && pick(reading.value, query) };
    };
  }

  function every<T>(intervals: number, read: (operator: OperatorClient, query: Query) => Promise<T>): View<T> {
    const reads = new SharedReads<T>(intervals * intervalMs);
    return (query) => reads.get(JSON.stringify(query), () => connection.use((operator) => read(operator, query)));
  }

  return {
    overview: ofFleet(({ overview }) => overview),
    pool: ofFleet((snapshot, { cluster, pool }) => poolDetail(snapshot, cluster, pool)),
    'node-search': ofFleet((snapshot, { q }) => searchNodes(snapshot, q)),
    events: every(2, async (operator, { cluster, pool }) => {
      const events = await readEvents(operator, { cluster, pool, limit: MOST_EVENTS[pool ? 'pool' : 'fleet'] });
      return events.map(shownEvent).reverse();
    }),
    rollout: every(2, async (operator) => (await readRollout(operator)) ?? null),
    // These two read every cluster or pool, and what they read is reported only every few minutes.
    addons: every(5, async (operator) => (await listReports(operator)).map(clusterAddons)),
    usage: every(20, (operator, { step, cluster, pool }) =>
      operator.usage({ step: USAGE_STEPS.find((known) => known === step) ?? 'hour', cluster, pool }),
    ),
  };
}

type Views = ReturnType<typeof viewsOf>;
export type ViewName = keyof Views;
export type ViewValue<Name extends ViewName> = Views[Name] extends View<infer T> ? T : never;
