// The leader is killed, and comes back with an empty store, as a new node has.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { timingFor } from '../../lib/protocol/timing.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import type { Run } from '../benchmark.ts';
import { agentStatus, confirmedLeader, untilWhole } from '../fleet/pool.ts';
import { type Spent, spentOn } from './spent.ts';

export interface RestartFigures {
  readonly leaderChange: Spent;
  readonly emptyNode: Spent & { readonly snapshotsFromPeers: number };
}

export async function measureRestarts(run: Run): Promise<RestartFigures> {
  const { fleet, progress, signal } = run;
  const { grace, report } = timingFor(fleet.graceSeconds);
  // Nodes whose links have just failed are slow to claim the lease.
  await sleep(grace, signal);
  const lost = await untilWhole(fleet, signal);
  progress(`Killing the leader, ${lost.name}`);
  const leaderChange = await spentOn(run, lost, async () => {
    await lost.kill();
    await waitFor('a new leader', (attempt) => confirmedLeader(fleet, attempt, lost), { signal });
    // Whatever a new leader needs, it has asked for by its next report.
    await sleep(report, signal);
  });

  progress(`Starting ${lost.name} with an empty store`);
  await rm(join(lost.stateDir, 'store'), { recursive: true });
  const spent = await spentOn(run, lost, async () => {
    await lost.start();
    await untilWhole(fleet, signal);
  });
  const { pool } = await agentStatus(lost, signal);
  return { leaderChange, emptyNode: { ...spent, snapshotsFromPeers: pool.snapshots.fromPeers } };
}
