// What it costs a pool to catch up, with the reference workload's 1,000 Services in every replica.
import type { Benchmark } from '../benchmark.ts';
import { withStage } from '../traffic/stage.ts';
import { REFERENCE } from '../workload/phases.ts';
import { measureOutage } from './outage.ts';
import { checkResume, describeResume } from './report.ts';
import { measureRestarts } from './restarts.ts';

export const resumeBenchmark: Benchmark = {
  summary: 'bytes to catch up after an outage of ten minutes, after a change of leader, and for an empty node',
  nodes: { usual: 10, least: 2 },
  async run(run) {
    const outage = await withStage(run, { scale: REFERENCE, tidy: false }, measureOutage);
    const figures = { ...outage, ...(await measureRestarts(run)) };
    return { figures, text: describeResume(figures), checks: checkResume(figures) };
  },
};
