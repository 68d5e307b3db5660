// Timers that move only when a test moves them, beside real sockets. A time that the product's own timers decide can
// then be asserted at its true length, in no time and however busy the machine is.
import { setImmediate } from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';

const LONGEST_MS = 3_600_000;

/** Until the test ends. */
export function stopClock(): void {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
}

/** Moves the clock until the promise settles, and gives how far that was. It must wait for no I/O, which is slower. */
export async function waitedFor(promise: Promise<unknown>, stepMs: number): Promise<number> {
  let hasSettled = false;
  void Promise.allSettled([promise]).then(() => {
    hasSettled = true;
  });
  let waitedMs = 0;
  for (; !hasSettled && waitedMs < LONGEST_MS; waitedMs += stepMs) {
    await vi.advanceTimersByTimeAsync(stepMs);
    await setImmediate();
  }
  return waitedMs;
}
