// Times how soon a pool that goes dark shows so, in a running `status --watch` and on an open dashboard.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { startDashboard } from '../../cli/dashboard/start.ts';
import { connect } from '../../cli/fleet.ts';
import { DEFAULT_GRACE_SECONDS } from '../../lib/protocol/timing.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import type { Run } from '../benchmark.ts';
import { launchChromium } from '../dashboard/browser.ts';
import { FAULTS } from '../failover/faults.ts';
import { nodesOf, untilWhole } from '../fleet/pool.ts';
import { withScratchFleet } from '../fleet/scratch.ts';

const PATIENCE_MS = 120_000;
const SHOWN = 'dark: no report';

export interface DarkFigures {
  readonly statusMs: number;
  readonly dashboardMs: number;
}

async function darken(run: Run): Promise<DarkFigures> {
  const { fleet, signal } = run;
  const leader = await untilWhole(fleet, signal);
  await using browser = await launchChromium();
  await using dashboard = await startDashboard({ name: 'bench', connect: () => connect(fleet) });
  const page = await browser.newPage();
  await page.goto(dashboard.link);
  const args = [programPath('cli'), 'status', '--watch', '--dir', fleet.dir];
  const watcher = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'], timeout: PATIENCE_MS });
  try {
    // Just after a report, the lease has longest to run.
    await FAULTS.find(({ aim }) => aim)?.aim?.(leader, run);
    const start = monotonicNow();
    for (const { uplink } of nodesOf(fleet)) uplink.cut();
    const inStatus = async (): Promise<number> => {
      for await (const line of createInterface(watcher.stdout)) if (line.includes(SHOWN)) return monotonicNow() - start;
      return Number.NaN;
    };
    const onPage = page.getByText(SHOWN).first().waitFor({ timeout: PATIENCE_MS });
    const [statusMs, dashboardMs] = await Promise.all([inStatus(), onPage.then(() => monotonicNow() - start)]);
    return { statusMs, dashboardMs };
  } finally {
    watcher.kill();
  }
}

export function measureDarkness(run: Omit<Run, 'fleet'>): Promise<DarkFigures> {
  const shape = { name: 'bench', nodes: 2, graceSeconds: DEFAULT_GRACE_SECONDS, env: process.env };
  return withScratchFleet({ ...shape, ...run }, (fleet) => darken({ ...run, fleet }));
}
