import { expect, it } from 'vitest';
import { hasRunItsTime } from '../../../../edge-agent/proxy/reads/laps.ts';

it('counts a lap whose timer fired a little early, and not one that was refused or broke off', () => {
  const lap = { after: '1', ms: 60_000 };
  expect([0, 30_000, 59_990, 60_100].map((ms) => hasRunItsTime(lap, ms))).toEqual([false, false, true, true]);
});
