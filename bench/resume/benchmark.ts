// What it costs a pool to catch up, with the reference workload's 1,000 Services in every replica.
import type { Benchmark, Run } from '../benchmark.ts';
import { withAudience } from '../watch/audience.ts';
import { REFERENCE } from '../workload/phases.ts';
import { type Workload, withWorkload } from '../workload/workload.ts';
import { measureOutage } from './outage.ts';
import { checkResume, describeResume, type ResumeFigures } from './report.ts';
import { measureRestarts } from './restarts.ts';

/** The watchers leave before an agent is killed. The workload stays, or its hosts would lapse and every slice change. */
async function measure(run: Run, workload: Workload): Promise<ResumeFigures> {
  const outage = await withAudience(
    run.fleet,
    (audience, signal) => measureOutage({ ...run, audience, workload, signal }),
    run.signal,
  );
  return { ...outage, ...(await measureRestarts(run)) };
}

export const resumeBenchmark: Benchmark = {
  summary: 'bytes to catch up after an outage of ten minutes, after a change of leader, and for an empty node',
  nodes: { usual: 10, least: 2 },
  async run(run) {
    const figures = await withWorkload(
      run.fleet,
      { scale: REFERENCE, tidy: false },
      (workload, signal) => measure({ ...run, signal }, workload),
      run.signal,
    );
    return { figures, text: describeResume(figures), checks: checkResume(figures) };
  },
};
