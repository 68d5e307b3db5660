// The reference workload's bytes and latency. They come from one run, so that neither can be bought with the other.
import type { Benchmark } from '../benchmark.ts';
import { untilWhole } from '../fleet/pool.ts';
import { REFERENCE } from '../workload/phases.ts';
import { measureTraffic } from './measure.ts';
import { measurePassThrough } from './pass-through.ts';
import { checkBytes, checkLatency, checkReplicas, describeTraffic, type RunFigures, TARGET_NODES } from './report.ts';
import { withStage } from './stage.ts';

function benchmarkOf(summary: string, check: typeof checkBytes): Benchmark {
  return {
    summary,
    nodes: { usual: TARGET_NODES, least: 1 },
    async run(run) {
      // First, since the controllers are busy with the workload's remains for minutes after it.
      run.progress('Timing requests that are passed through');
      const passThrough = await measurePassThrough(await untilWhole(run.fleet, run.signal), run.signal);
      const traffic = await withStage(run, { scale: REFERENCE, tidy: false }, measureTraffic);
      const figures: RunFigures = { ...traffic, passThrough };
      return { figures, text: describeTraffic(figures), checks: [...check(figures), ...checkReplicas(figures)] };
    },
  };
}

export const trafficBenchmark = benchmarkOf('bytes on the uplink, against native watches', checkBytes);
export const latencyBenchmark = benchmarkOf('the same run, checked for delay to a watcher and a request', checkLatency);
