// Every benchmark, by the name that `npm run bench -- NAME` takes.
import type { AnyBenchmark } from './benchmark.ts';
import { costBenchmark } from './cost/benchmark.ts';
import { failoverBenchmark } from './failover/benchmark.ts';
import { footprintBenchmark } from './footprint/benchmark.ts';
import { growthBenchmark } from './footprint/growth/benchmark.ts';
import { idleBenchmark } from './idle/benchmark.ts';
import { networkBenchmark } from './network/benchmark.ts';
import { offlineStartBenchmark } from './offline-start/benchmark.ts';
import { resumeBenchmark } from './resume/benchmark.ts';
import { scaleBenchmark } from './scale/benchmark.ts';
import { statusBenchmark } from './status/benchmark.ts';
import { latencyBenchmark, trafficBenchmark } from './traffic/benchmark.ts';
import { fleetBenchmark } from './versions/benchmark.ts';

export const BENCHMARKS: ReadonlyMap<string, AnyBenchmark> = new Map<string, AnyBenchmark>([
  ['traffic', trafficBenchmark],
  ['idle', idleBenchmark],
  ['latency', latencyBenchmark],
  ['resume', resumeBenchmark],
  ['failover', failoverBenchmark],
  ['offline-start', offlineStartBenchmark],
  ['footprint', footprintBenchmark],
  ['growth', growthBenchmark],
  ['fleet', fleetBenchmark],
  ['network', networkBenchmark],
  ['status', statusBenchmark],
  ['scale', scaleBenchmark],
  ['cost', costBenchmark],
]);
