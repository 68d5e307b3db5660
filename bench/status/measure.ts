// Times the views of a large fleet, through the real command, the real handlers and dynalite.
import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { NOTES } from '../../functions/notes/items.ts';
import { LEASES, STATES } from '../../functions/pools/items.ts';
import { POOLS } from '../../functions/registry/items.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import type { CloudConfig } from '../../local/cloud/config.ts';
import { readCloudEndpoint, setCloudFaults } from '../../local/cloud/control.ts';
import { openLocalTable } from '../../local/cloud/table.ts';
import type { Run } from '../benchmark.ts';
import { withCloudFolder, withCloudProcess } from '../crowd/cloud.ts';
import { shapesOf } from '../crowd/seed.ts';
import { timeFirstViews } from '../dashboard/first-view.ts';
import { seedFleet } from './seed.ts';

export const SIZE = { clusters: 10, pools: 1207, nodes: 41_735 };
const ROUNDS = 5;

/** Each has a time for each round. */
export interface ViewFigures {
  /** The baseline: only reading the same items from dynalite, with no handler, API or command. */
  readonly bareRead: number[];
  /** The command's start and end, with nothing to do. */
  readonly idle: number[];
  readonly status: number[];
  readonly onePool: number[];
  readonly dashboard: number[];
}

async function timeRounds(work: () => Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  while (times.length < ROUNDS) {
    const start = monotonicNow();
    await work();
    times.push(monotonicNow() - start);
  }
  return times;
}

async function timeBareReads({ dir }: CloudConfig): Promise<number[]> {
  await using table = await openLocalTable(join(dir, 'table'));
  const partitions = [POOLS, LEASES, STATES, NOTES].map(({ name }) => ({ name, schema: z.unknown() }));
  return await timeRounds(() => Promise.all(partitions.map((partition) => table.query(partition))));
}

export function measureViews(run: Omit<Run, 'fleet'>): Promise<ViewFigures> {
  const { progress, signal } = run;
  const timeCommand = (shows: string, ...args: string[]): Promise<number[]> =>
    timeRounds(async () => {
      const { stdout } = await promisify(execFile)(process.execPath, [programPath('cli'), ...args], { signal });
      if (!stdout.includes(shows)) throw new Error(`"${args.join(' ')}" did not show "${shows}", but:\n${stdout}`);
    });
  return withCloudFolder(run, async (cloud) => {
    progress(`Writing ${SIZE.pools} pools of ${SIZE.nodes} nodes, with their notes and usage`);
    await seedFleet(cloud, shapesOf(SIZE), signal);
    const bareRead = await timeBareReads(cloud);
    return withCloudProcess(cloud, signal, async () => {
      // On AWS these run elsewhere. Here they would share one thread with the API.
      await setCloudFaults(cloud.dir, { stopped: ['dispatch', 'sweep', 'feedShift', 'rollout'] });
      progress('Timing the command, and then the dashboard');
      const dir = ['--dir', dirname(cloud.dir)];
      const idle = await timeCommand('.', '--version');
      const status = await timeCommand('1,207 pools, 41,735 nodes', 'status', ...dir);
      const onePool = await timeCommand('shop-1-node-35', 'status', 'region-1/shop-1', ...dir);
      const views = await timeFirstViews(await readCloudEndpoint(cloud.dir), ROUNDS);
      const wrong = views.find(({ pools, nodes }) => pools !== SIZE.pools || nodes !== SIZE.nodes);
      if (wrong) throw new Error(`the dashboard showed ${wrong.pools} pools and ${wrong.nodes} nodes`);
      return { bareRead, idle, status, onePool, dashboard: views.map(({ ms }) => ms) };
    });
  });
}
