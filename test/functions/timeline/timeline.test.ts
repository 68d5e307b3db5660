// From an event's delivery to an operator's reading of it, through the real handlers.
import { afterEach, beforeEach, expect, test } from 'vitest';
import { DOMAIN_SOURCE } from '../../../functions/events.ts';
import { timelineHandler } from '../../../functions/timeline/handler.ts';
import { StatusFollower } from '../../../lib/operator/status/follower.ts';
import { type EventFilter, EventFollower, readEvents } from '../../../lib/operator/timeline.ts';
import { testInvocation } from '../../support/platform.ts';
import { TestRegistry } from '../operator/test-registry.ts';

const LEEDS = { cluster: 'shops', pool: 'leeds' };
const DAY_SECONDS = 86_400;

let registry: TestRegistry;
let start: number;
beforeEach(async () => {
  registry = await TestRegistry.withPool();
  start = Date.now();
});
afterEach(() => registry[Symbol.asyncDispose]());

const timeAt = (second: number): string => new Date(start + second * 1000).toISOString();

async function deliver(second: number, type: string, detail: object, source = DOMAIN_SOURCE): Promise<void> {
  const event = { source, 'detail-type': type, time: timeAt(second), detail };
  await timelineHandler(registry.platform)(event, testInvocation());
}

async function story(filter?: EventFilter): Promise<string[]> {
  return (await readEvents(registry.operator, filter)).map(({ type }) => type);
}

test('events that come late, twice or in one instant are read once, causes first', async () => {
  await deliver(9, 'NodeDirect', { ...LEEDS, node: 'till' });
  await deliver(9, 'PoolReturned', LEEDS);
  await deliver(1, 'PoolDark', LEEDS);
  await deliver(1, 'PoolDark', LEEDS);
  expect(await story()).toEqual(['PoolDark', 'PoolReturned', 'NodeDirect']);
});

test("a sender's repeat is dropped, but not a second pause after a resumption", async () => {
  const types = ['RolloutPaused', 'RolloutPaused', 'RolloutResumed', 'RolloutPaused'];
  for (const [second, type] of types.entries()) await deliver(second, type, { sequence: 4 });
  expect(await story({ rollout: 4 })).toEqual(['RolloutPaused', 'RolloutResumed', 'RolloutPaused']);
  expect(await story({ rollout: 5 })).toEqual([]);
});

test('a story is narrowed by place, type, time and count', async () => {
  await deliver(1, 'NodeRelayed', { ...LEEDS, node: 'till' });
  await deliver(2, 'NodeDead', { ...LEEDS, node: 'office' });
  await deliver(3, 'PoolDark', LEEDS);
  await deliver(4, 'PoolReturned', { cluster: 'shops', pool: 'york' });
  expect(await story({ ...LEEDS, node: 'till' })).toEqual(['NodeRelayed', 'PoolDark']);
  expect(await story({ types: ['NodeDead'] })).toEqual(['NodeDead']);
  expect(await story({ since: timeAt(2), until: timeAt(3) })).toEqual(['NodeDead', 'PoolDark']);
  expect(await story({ cluster: 'shops', limit: 2 })).toEqual(['PoolDark', 'PoolReturned']);
});

test('every copy of an event is dropped after a month', async () => {
  await deliver(-31 * DAY_SECONDS, 'PoolDark', LEEDS);
  await deliver(-29 * DAY_SECONDS, 'PoolReturned', LEEDS);
  await deliver(0, 'Scheduled Event', {}, 'aws.events');
  for (const place of [{}, { cluster: 'shops' }, LEEDS]) expect(await story(place)).toEqual(['PoolReturned']);
});

test('a follower is given each event once, even one that is stored after a later one', async () => {
  const follower = new EventFollower({});
  const news = async (): Promise<string[]> => (await follower.read(registry.operator)).map(({ type }) => type);
  await deliver(60, 'PoolReturned', LEEDS);
  expect(await news()).toEqual(['PoolReturned']);
  await deliver(30, 'PoolDark', LEEDS);
  expect([await news(), await news()]).toEqual([['PoolDark'], []]);
});

test('a watcher of a large fleet reads again only the pools that events name', async () => {
  const { operator, requests } = registry;
  for (let at = 0; at < 45; at++) await operator.createPool({ cluster: 'shops', name: `shop-${at}` });
  const follower = new StatusFollower({}, () => 0);
  await follower.read(operator);
  await operator.patchPool({ cluster: 'shops', name: 'shop-7', labels: { seen: 'yes' } });
  await deliver(3600, 'PoolDark', { cluster: 'shops', pool: 'shop-7' });
  requests.length = 0;
  const { pools } = await follower.read(operator);
  expect(pools.filter(({ labels }) => labels?.seen).map(({ name }) => name)).toEqual(['shop-7']);
  expect(requests.map(({ url }) => url).filter((url) => url?.includes('status'))).toEqual([
    expect.stringContaining('pool=shop-7'),
  ]);
});
