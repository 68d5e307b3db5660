// What a benchmark is given, and what it hands back.
import type { Progress } from '../local/cluster/wait.ts';
import type { DevFleet } from '../local/fleet/dev-fleet.ts';
import type { Check } from './checks.ts';

export interface Run {
  readonly fleet: DevFleet;
  readonly progress: Progress;
  readonly signal: AbortSignal;
}

export interface Result {
  /** For `--json`. */
  readonly figures: object;
  /** The same figures, for people. */
  readonly text: string;
  readonly checks: readonly Check[];
}

interface Size {
  readonly usual: number;
  readonly least: number;
}

/** It runs on a dev fleet with one pool. */
export interface Benchmark {
  readonly summary: string;
  readonly nodes: Size;
  run(run: Run): Promise<Result>;
}

/** It starts a cloud and simulated clusters of its own. */
export interface FleetBenchmark {
  readonly summary: string;
  readonly clusters: Size;
  run(run: Omit<Run, 'fleet'> & { readonly clusters: number }): Promise<Result>;
}

/** It makes network namespaces of its own, and has one size. */
export interface KernelBenchmark {
  readonly summary: string;
  run(run: Omit<Run, 'fleet'>): Promise<Result>;
}

/** It watches pools of real kubelets in the lab, for a time. */
export interface LabBenchmark {
  readonly summary: string;
  readonly nodes: Size;
  readonly seconds: Size;
  run(run: Omit<Run, 'fleet'> & { readonly nodes: number; readonly seconds: number }): Promise<Result>;
}

export type AnyBenchmark = Benchmark | FleetBenchmark | KernelBenchmark | LabBenchmark;
