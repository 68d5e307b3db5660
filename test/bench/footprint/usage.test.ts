import { expect, it } from 'vitest';
import { parseUsage, usageOf } from '../../../bench/footprint/usage.ts';

it("reads memory and time, whatever the program's name holds", () => {
  const status = 'VmHWM:\t   92160 kB\nVmRSS:\t   61440 kB\nRssAnon:\t   20480 kB\n';
  const stat = '7 (a) b (c) S 1 7 7 0 -1 4194304 100 200 0 0 11 22 3 4 20 0 11 0 500';
  expect(parseUsage(status, stat)).toEqual({
    residentMb: 60,
    privateMb: 20,
    peakMb: 90,
    cpuMs: 330,
    childrenCpuMs: 70,
  });
});

it.runIf(process.platform === 'linux')('agrees with what this process says of its own time', async () => {
  const ownMs = (): number => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  const before = ownMs();
  const { cpuMs } = await usageOf(process.pid);
  // Each of the two counts is rounded down to a tick.
  expect(cpuMs).toBeGreaterThan(before - 21);
  expect(cpuMs).toBeLessThan(ownMs() + 21);
});
