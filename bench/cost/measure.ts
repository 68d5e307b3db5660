// Runs a simulated fleet against the real handlers, and counts what a month of that would be billed for.
import { handlers } from '../../functions/handlers.ts';
import { FUNCTION_NAMES } from '../../functions/wiring.ts';
import { createLogger } from '../../lib/runtime/log.ts';
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';
import { runCloud } from '../../local/cloud/cloud.ts';
import type { Run } from '../benchmark.ts';
import { ApiServers } from '../crowd/api-servers.ts';
import { untilServing, withCloudFolder } from '../crowd/cloud.ts';
import { Crowd } from '../crowd/crowd.ts';
import { populate } from '../crowd/populate.ts';
import { shapesOf } from '../crowd/seed.ts';
import { alongside, paced } from '../tasks.ts';
import { Tally } from './tally.ts';
import { type Billed, iotMessages, MONTH_SECONDS } from './units.ts';

/** Two sweeps, and one whole shift of the feed. */
const WINDOW_MS = 120_000;
/** An MQTT message's header, beside its body. */
const HEADER_BYTES = 100;

export interface Scenario {
  readonly pools: number;
  readonly nodesEach: number;
  readonly changesPerMinute: number;
}

export interface Usage extends Scenario {
  readonly month: readonly { readonly what: Billed; readonly units: number }[];
}

async function count(scenario: Scenario, servers: ApiServers, tally: Tally, signal: AbortSignal): Promise<Usage> {
  const { pools, nodesEach, changesPerMinute } = scenario;
  const changes = Array.from({ length: (changesPerMinute * WINDOW_MS) / 60_000 });
  tally.take();
  const start = monotonicNow();
  await paced(changes, 60_000 / changesPerMinute, async () => servers.change(), signal);
  await sleep(start + WINDOW_MS - monotonicNow(), signal);
  const seconds = (monotonicNow() - start) / 1000;
  // Followers are not simulated. They hold a connection and say nothing, and its pings are free.
  tally.add('IoT connection minutes', (pools * nodesEach * seconds) / 60);
  // The log is trimmed an hour later, by a write for each entry.
  tally.add('DynamoDB write units', changes.length);
  return {
    ...scenario,
    month: [...tally.take()].map(([what, units]) => ({ what, units: (units * MONTH_SECONDS) / seconds })),
  };
}

export function measureUsage(scenario: Scenario, run: Omit<Run, 'fleet'>): Promise<Usage> {
  const { pools, nodesEach } = scenario;
  return withCloudFolder(run, async (config) => {
    const shapes = shapesOf({ clusters: 1, pools, nodes: pools * nodesEach });
    using servers = await ApiServers.start(shapes);
    const seeded = await populate(config, shapes, servers);
    const tally = new Tally();
    const watched = { ...handlers };
    for (const name of FUNCTION_NAMES) watched[name] = tally.watch(name, handlers[name]);

    const work = async (signal: AbortSignal): Promise<Usage> => {
      await untilServing(config, signal);
      await using crowd = new Crowd(seeded);
      for (const { session } of crowd.leaders) {
        session.on('message', ({ body }) => tally.add('IoT messages', iotMessages(HEADER_BYTES + body.length)));
      }
      await crowd.gather(signal);
      const { lapses } = crowd;
      const usage = await count(scenario, servers, tally, signal);
      if (crowd.lapses > lapses) throw new Error('a lease was lost, so this was no usual month');
      return usage;
    };
    return await alongside([(signal) => runCloud(config, watched, createLogger('silent'), signal)], work, run.signal);
  });
}
