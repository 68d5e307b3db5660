// How fast an operator sees a large fleet, and how soon a pool that goes dark.
import { table } from '../../cli/output.ts';
import type { KernelBenchmark } from '../benchmark.ts';
import { atMost } from '../checks.ts';
import { spreadOf, written } from '../figures.ts';
import { measureDarkness } from './darkness.ts';
import { measureViews, SIZE } from './measure.ts';

const VIEW_MS = 2000;
const DARK_MS = 45_000;

export const statusBenchmark: KernelBenchmark = {
  summary: 'status and the dashboard at 1,207 pools and 41,735 nodes; time until a dark pool shows',
  async run(run) {
    const views = await measureViews(run);
    const row = (name: string, times: readonly number[]): string[] => [
      name,
      times.map((ms) => written(ms, 'ms')).join(', '),
    ];
    const text = table(
      ['VIEW', 'EACH ROUND'],
      [
        row('rockpool status', views.status),
        row("the dashboard's first view", views.dashboard),
        row('rockpool status, of one pool', views.onePool),
        row('baseline: the same items, read from dynalite', views.bareRead),
        row('baseline: rockpool --version', views.idle),
      ],
    );
    const dark = await measureDarkness(run);
    const checks = [
      atMost('status, median', spreadOf(views.status).p50, VIEW_MS, 'ms'),
      atMost("the dashboard's first view, median", spreadOf(views.dashboard).p50, VIEW_MS, 'ms'),
      atMost('dark in status --watch', dark.statusMs, DARK_MS, 'ms'),
      atMost('dark on the dashboard', dark.dashboardMs, DARK_MS, 'ms'),
    ];
    return { figures: { ...SIZE, views, dark }, text, checks };
  },
};
