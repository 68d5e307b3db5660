// What the agent costs its node.
import type { Benchmark } from '../benchmark.ts';
import { measureFootprints } from './measure.ts';
import { checkFootprints, describeFootprints } from './report.ts';

export const footprintBenchmark: Benchmark = {
  summary: "the agent's memory when idle and through the reference workload, and its CPU when idle",
  nodes: { usual: 2, least: 1 },
  async run(run) {
    const figures = await measureFootprints(run);
    return { figures, text: describeFootprints(figures), checks: checkFootprints(figures) };
  },
};
