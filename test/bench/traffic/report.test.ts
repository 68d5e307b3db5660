import { describe, expect, it } from 'vitest';
import type { PhaseFigures } from '../../../bench/traffic/measure.ts';
import {
  checkBytes,
  checkLatency,
  checkReplicas,
  describeTraffic,
  type RunFigures,
} from '../../../bench/traffic/report.ts';

const phase: PhaseFigures = {
  name: 'create',
  ms: 61_000,
  events: 2000,
  native: 80_000_000,
  rockpool: 400_000,
  apiServer: 80_000,
  passedThrough: false,
  saved: 0.995,
  savedAgainstOneNode: 0.95,
  savedAtWorst: 0.994,
  peak: { native: 2_000_000, rockpool: 20_000, saved: 0.99 },
  handovers: 1,
};
const good: RunFigures = {
  nodes: 10,
  phases: [phase],
  latency: { p50: 150, p99: 400, max: 1500, samples: 18_000, unmatched: 0 },
  replicas: { objects: 102, unequal: [] },
  passThrough: { requests: 9, direct: { p50: 1, p99: 2, max: 3 }, throughAgent: { p50: 2, p99: 3, max: 4 }, added: 1 },
};
const wasteful = { phases: [phase, { ...phase, name: 'rollout', saved: 0.989, passedThrough: true }] };

function missed(figures: RunFigures): string[] {
  return [checkBytes, checkLatency, checkReplicas]
    .flatMap((check) => check(figures))
    .flatMap(({ name, met }) => (met ? [] : [name]));
}

describe('the traffic report', () => {
  it('shows good figures, and misses nothing', () => {
    expect(missed(good)).toEqual([]);
    expect(describeTraffic(good)).toMatch(/^create +61 s +2,000 +80,000,000 +400,000 +99\.5% +95% +80,000 +99\.4%$/m);
    expect(describeTraffic(good)).toContain('p50 150 ms, p99 400 ms, max 1.5 s (18,000 events, 0 unmatched)');
  });

  it.each<[string, Partial<RunFigures>]>([
    ['bytes saved in rollout', wasteful],
    ['latency at p99', { latency: { ...good.latency, p99: 501 } }],
    ['bytes saved in the peak second of create', { phases: [{ ...phase, peak: { ...phase.peak, saved: 0.989 } }] }],
    ["the feed's handovers meanwhile", { phases: [{ ...phase, handovers: 0 }] }],
    ['time added to a request at p50', { passThrough: { ...good.passThrough, added: 1.01 } }],
    ['unmatched events', { latency: { ...good.latency, unmatched: 1 } }],
    ['replicas that differ', { replicas: { objects: 102, unequal: ['node-4'] } }],
  ])('misses "%s" by itself', (name, change) => {
    expect(missed({ ...good, ...change })).toEqual([name]);
  });

  it('says where reads were passed through', () => {
    expect(describeTraffic({ ...good, ...wasteful })).toContain('passed to the API server in rollout');
  });

  it('holds a smaller pool to 90%', () => {
    expect(missed({ ...good, ...wasteful, nodes: 1 })).toEqual([]);
    expect(missed({ ...good, nodes: 1, phases: [{ ...phase, saved: 0.899 }] })).toEqual(['bytes saved in create']);
  });
});
