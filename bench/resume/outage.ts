// A whole site loses its uplink for ten minutes, with its watchers open, while the cluster goes on changing.
import { sleep } from '../../lib/runtime/tasks.ts';
import { nodesOf, untilWhole } from '../fleet/pool.ts';
import { paced } from '../tasks.ts';
import { compareReplicas, settle } from '../traffic/measure.ts';
import type { Stage } from '../traffic/stage.ts';
import { measureRelist } from './relist.ts';
import { type Spent, spentOn } from './spent.ts';

const OUTAGE_MS = 10 * 60_000;
/** Each has one slice, so they are 1% of all. Their pods are their own, so that no change resembles another. */
const CHANGING = Array.from({ length: 10 }, (_, index) => `changing-${index + 1}`);
const PODS_EACH = 20;

export interface OutageFigures {
  readonly nodes: number;
  /** Of one node. */
  readonly nativeRelist: number;
  readonly outage: Spent & { readonly seconds: number; readonly slicesChanged: number };
  /** The nodes whose replicas then differed from the API server. */
  readonly unequal: readonly string[];
}

async function fill(stage: Stage): Promise<void> {
  const { workload, progress, signal } = stage;
  for (const { summary, prepare, run } of workload.phases.filter(({ name }) => name === 'create')) {
    progress(`Filling the replicas: ${summary}`);
    await prepare?.(signal);
    await run(signal);
  }
  const pods = CHANGING.flatMap((app) => Array.from({ length: PODS_EACH }, () => app));
  await paced(pods, 0, (app, until) => workload.apps.addPod(app, until), signal);
  for (const app of CHANGING) await workload.apps.addService(app, app, signal);
  await settle(stage);
}

async function sitOutOutage(stage: Stage): Promise<OutageFigures['outage']> {
  const { fleet, workload, progress, signal } = stage;
  progress(`Cutting every uplink for ${OUTAGE_MS / 60_000} minutes`);
  for (const { uplink } of nodesOf(fleet)) uplink.cut();
  for (const app of CHANGING) {
    await workload.apps.replacePod(app, signal);
    await sleep(OUTAGE_MS / CHANGING.length, signal);
  }
  const spent = await spentOn(stage, undefined, async () => {
    for (const { uplink } of nodesOf(fleet)) {
      // No NAT remembers a connection for that long.
      uplink.strand();
      uplink.restore();
    }
    await untilWhole(fleet, signal);
  });
  await settle(stage);
  return { ...spent, seconds: OUTAGE_MS / 1000, slicesChanged: CHANGING.length };
}

export async function measureOutage(stage: Stage): Promise<OutageFigures> {
  await fill(stage);
  const { server, serverName, ca } = stage.fleet.admin;
  const asKubeProxy = { server, serverName, ca, token: stage.audience.seats[0]?.connection.token };
  const nativeRelist = await measureRelist(asKubeProxy, stage.signal);
  await untilWhole(stage.fleet, stage.signal);
  const outage = await sitOutOutage(stage);
  const { unequal } = await compareReplicas(stage);
  return { nodes: stage.fleet.nodeNames.length, nativeRelist, outage, unequal };
}
