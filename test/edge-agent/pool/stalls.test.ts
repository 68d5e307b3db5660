import { expect, it } from 'vitest';
import { Stalls } from '../../../edge-agent/pool/stalls.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';

const timing = timingFor(50);

it.each([
  ['before', false],
  ['after', true],
])('dates what is read on thawing, %s the timers have run, from the start of the freeze', (_, timersFirst) => {
  const stalls = new Stalls();
  stalls.noteRunning(1000, timing);
  expect(stalls.earliestArrival(1100, timing)).toBe(1100);
  if (timersFirst) stalls.noteRunning(20_000, timing);
  expect([20_010, 21_500].map((now) => stalls.earliestArrival(now, timing))).toEqual([1100, 21_500]);
});
