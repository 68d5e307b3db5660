// The cloud's functions at the size of a large fleet.
import { table } from '../../cli/output.ts';
import type { KernelBenchmark } from '../benchmark.ts';
import { atLeast, atMost, type Check } from '../checks.ts';
import { type Spread, written } from '../figures.ts';
import { type FeedFigures, measureFeed } from './feed.ts';
import { type LeaseFigures, measureLeases } from './leases.ts';

const LED_AGAIN_MS = 60_000;
const FEED_P99_MS = 2000;

function check({ nodes, steady, storm }: LeaseFigures, { toLeaders, toWatcher }: FeedFigures): Check[] {
  return [
    atMost('leases lost in the steady state', steady.lost, 0, 'count'),
    atLeast('nodes shown as direct', steady.directNodes, nodes, 'count'),
    atMost('all led again', storm.led, LED_AGAIN_MS, 'ms'),
    atMost('the feed to leaders at p99', toLeaders.p99, FEED_P99_MS, 'ms'),
    atMost('the feed to a watcher at p99', toWatcher.p99, FEED_P99_MS, 'ms'),
    atMost('unmatched events', toLeaders.unmatched + toWatcher.unmatched, 0, 'count'),
  ];
}

function describe({ pools, nodes, steady, storm }: LeaseFigures, feed: FeedFigures): string {
  const count = (value: number): string => written(value, 'count');
  const row = (name: string, { p50, p99, max }: Spread): string[] => [
    name,
    ...[p50, p99, max].map((ms) => written(ms, 'ms')),
  ];
  return [
    `${count(pools)} leaders of ${count(nodes)} nodes had ${count(steady.reports)} reports answered in ${steady.seconds} s.`,
    `After ${storm.outageSeconds} s with no link, all were connected in ${written(storm.connected, 'ms')}, ` +
      `and all led in ${written(storm.led, 'ms')}.`,
    table(
      ['TIME', 'P50', 'P99', 'MAX'],
      [
        row('from a report to its answer', steady.roundTrip),
        row(`from the API server to ${feed.pools - 1} simulated leaders`, feed.toLeaders),
        row('to a watcher on a real agent', feed.toWatcher),
        row('to a native watcher', feed.native),
      ],
    ),
  ].join('\n\n');
}

export const scaleBenchmark: KernelBenchmark = {
  summary: '1,207 leaders of 41,735 nodes, steady and all reconnecting; one cluster feeding 300 pools',
  async run(run) {
    const [leases, feed] = [await measureLeases(run), await measureFeed(run)];
    return { figures: { leases, feed }, text: describe(leases, feed), checks: check(leases, feed) };
  },
};
