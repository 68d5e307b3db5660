// A whole fleet's leaders report through the real handlers, lose their link for longer than a lease, and all return.
import { OperatorClient } from '../../lib/operator/client.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import { readCloudEndpoint } from '../../local/cloud/control.ts';
import type { Run } from '../benchmark.ts';
import { ApiServers } from '../crowd/api-servers.ts';
import { withCloudFolder, withCloudProcess } from '../crowd/cloud.ts';
import { Crowd } from '../crowd/crowd.ts';
import { TIMING } from '../crowd/leader.ts';
import { populate } from '../crowd/populate.ts';
import { shapesOf } from '../crowd/seed.ts';
import { type Spread, spreadOf } from '../figures.ts';

/** Kubernetes supports 5,000 nodes in a cluster. */
export const FLEET = { clusters: 9, pools: 1207, nodes: 41_735 };
/** Long enough to hold a sweep, and a handover of every feed. */
const STEADY_MS = 120_000;
const OUTAGE_MS = TIMING.lease + 5000;

export interface LeaseFigures {
  readonly pools: number;
  readonly nodes: number;
  readonly steady: {
    readonly seconds: number;
    readonly reports: number;
    readonly roundTrip: Spread;
    /** Leases that ran out, or were about to be found so. */
    readonly lost: number;
    /** As the operator API then showed them. */
    readonly directNodes: number;
  };
  /** In milliseconds from the link's return. The handshakes alone are the baseline. */
  readonly storm: { readonly outageSeconds: number; readonly connected: number; readonly led: number };
}

async function watchSteadily(crowd: Crowd, operator: OperatorClient, signal: AbortSignal) {
  const before = crowd.lapses;
  for (const { roundTrips } of crowd.leaders) roundTrips.length = 0;
  await sleep(STEADY_MS, signal);
  const roundTrips = crowd.leaders.flatMap((leader) => leader.roundTrips);
  const { pools } = await operator.status();
  return {
    seconds: STEADY_MS / 1000,
    reports: roundTrips.length,
    roundTrip: spreadOf(roundTrips),
    lost: crowd.lapses - before + pools.filter(({ leader }) => !leader).length,
    directNodes: pools.flatMap(({ nodes }) => nodes).filter(({ state }) => state === 'direct').length,
  };
}

async function storm(crowd: Crowd, signal: AbortSignal): Promise<LeaseFigures['storm']> {
  crowd.cut();
  await sleep(OUTAGE_MS, signal);
  crowd.restore();
  const [connected, led] = await Promise.all([
    crowd.untilAll(({ session }) => session.connected, signal),
    crowd.untilAll(({ leads }) => leads, signal),
  ]);
  return { outageSeconds: OUTAGE_MS / 1000, connected, led };
}

export function measureLeases(run: Omit<Run, 'fleet'>): Promise<LeaseFigures> {
  const { progress, signal } = run;
  const { pools, nodes } = FLEET;
  return withCloudFolder(run, async (config) => {
    progress(`Registering ${pools} pools with ${nodes} nodes`);
    const shapes = shapesOf(FLEET);
    using servers = await ApiServers.start(shapes);
    const seeded = await populate(config, shapes, servers);
    return await withCloudProcess(config, signal, async () => {
      using operator = OperatorClient.withToken(await readCloudEndpoint(config.dir));
      await using crowd = new Crowd(seeded);
      progress('Connecting their leaders');
      await crowd.gather(signal);
      progress(`Watching their leases for ${STEADY_MS / 1000} s`);
      const steady = await watchSteadily(crowd, operator, signal);
      progress(`Cutting every link for ${OUTAGE_MS / 1000} s`);
      return { pools, nodes, steady, storm: await storm(crowd, signal) };
    });
  });
}
