// The rollout: a fleet takes its first release, and then others, good or bad, in a storm and with an operator who meddles.
import { REPORT_INTERVAL_MS } from '../../../lib/protocol/versions/report.ts';
import { BROKER } from '../cloud/broker.ts';
import { cloudFaults } from '../cloud/faults.ts';
import { BLOBS_HOST } from '../cloud/stores.ts';
import { converge, type Fault, forgetConnections, partition, storm } from '../engine/storm.ts';
import { world } from '../engine/world.ts';
import type { FleetCluster } from './cluster.ts';
import { FIRST_RELEASE, Fleet, type Quality } from './fleet.ts';
import { amissIn, keepPromises } from './promises.ts';

const OUTSIDE = [BROKER.host, BLOBS_HOST];
const QUALITIES: Quality[] = ['is good', 'is good', 'is good', 'is bad', 'fails later', 'fails in the last cluster'];

/** The longer of the plans' timeouts, and two reports: one that finds a lost assignment, and one that ends a soak. */
const WITHIN_MS = 8 * 60_000 + 2 * REPORT_INTERVAL_MS;

function clusterFaults(pick: () => FleetCluster): Fault[] {
  const { random } = world;
  const faults: ((cluster: FleetCluster, ms: number) => ReturnType<Fault>)[] = [
    ({ name }) => partition([name], OUTSIDE),
    ({ name }) => partition([name], [random.pick(OUTSIDE)]),
    (cluster) => ({ what: `${cluster.name} has no power`, end: cluster.powerOff() }),
    ({ name }) => forgetConnections([name], BROKER.host),
    (cluster) => cluster.crashSoon(),
    (cluster, ms) => cluster.freeze(ms),
    ({ name, weather }) => {
      weather.throttling = random.pick([0.2, 1]);
      const end = () => Object.assign(weather, { throttling: 0 });
      return { what: `the API server of ${name} has throttling=${weather.throttling}`, end };
    },
  ];
  return faults.map((fault) => (ms) => fault(pick(), ms));
}

function meddling(fleet: Fleet): Fault[] {
  const { operator } = fleet;
  const give = (command: 'pause' | 'resume' | 'abort' | 'retry'): void => void operator.command(command);
  return [
    () => {
      give('pause');
      return { what: 'the operator pauses', end: () => give('resume') };
    },
    () => {
      give('abort');
      return { what: 'the operator aborts', end: () => world.random.chance(0.5) && give('retry') };
    },
    () => {
      void fleet.publish(world.random.pick(QUALITIES));
      return { what: 'the operator supersedes the rollout' };
    },
  ];
}

export async function rolloutScenario(): Promise<void> {
  const { random, director } = world;
  const fleet = new Fleet(
    random.pick([2, 2, 3]),
    random.pick(['cluster', 'cluster', 'pool']),
    random.chance(0.2) ? 'updater' : 'cloud',
  );
  const { clusters, operator } = fleet;
  world.note('world', `a fleet of ${clusters.length}, with the plan ${JSON.stringify(fleet.plan)}`);
  keepPromises(fleet);
  await operator.publish(FIRST_RELEASE, {});
  for (const cluster of clusters) cluster.start();
  // Until a cluster's first trial is over, it has nothing to go back to.
  while (!clusters.every(({ state }) => state.memory.value?.cluster.good)) await world.sleep(5000);

  const stormMs = random.pick([40_000, 100_000, 200_000]);
  const publishing = world.sleep(random.between(0, stormMs / 3)).then(() => fleet.publish(random.pick(QUALITIES)));
  const pick = (): FleetCluster => random.pick([...clusters.slice(0, 1), ...clusters]);
  await storm([...cloudFaults(fleet.cloud), ...clusterFaults(pick), ...meddling(fleet)], random.whole(1, 8), stormMs);
  await publishing;
  while (operator.pending > 0) await world.sleep(1000);
  // A pause may have overtaken its own end.
  if (fleet.publication?.rollout.state === 'paused') director.start(() => operator.command('resume'));
  await converge({ amiss: () => amissIn(fleet), withinMs: WITHIN_MS, holdMs: 30_000, everyMs: 10_000 });
}
