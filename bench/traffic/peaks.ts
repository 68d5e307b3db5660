// Finds the busiest second of a counter that only rises.
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';

const SAMPLE_MS = 50;
const SECOND_MS = 1000;

export interface Sample {
  readonly at: number;
  readonly total: number;
}

/** Any second counts, wherever it starts, so that no burst is split between two. */
export function peakOf(samples: readonly Sample[]): number {
  let [peak, first] = [0, 0];
  for (const { at, total } of samples) {
    // What a sample adds may have come at any time since the one before it, so a late sample errs on the high side.
    while ((samples[first + 1]?.at ?? at) <= at - SECOND_MS) first++;
    peak = Math.max(peak, total - (samples[first]?.total ?? total));
  }
  return peak;
}

/** Reads all the counters at the same moments, until the signal aborts. */
export async function sample<T>(read: () => T, signal: AbortSignal): Promise<{ at: number; value: T }[]> {
  const samples = [{ at: monotonicNow(), value: read() }];
  while (!signal.aborted) {
    await sleep(SAMPLE_MS, signal);
    samples.push({ at: monotonicNow(), value: read() });
  }
  return samples;
}
