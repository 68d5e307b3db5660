// What the product gets in place of the clocks, the timers and chance.
import type { Timer } from '../engine/process.ts';
import { START, world } from '../engine/world.ts';

const startTimer = (run: () => void, ms = 0): Timer => world.current.after(Math.max(1, ms / world.current.rate), run);

function clearTimer(timer: Timer | undefined): void {
  if (timer) timer.run = undefined;
}

const monotonicNow = (): number => world.current.monotonicNow;
const wallClock = (): number => Math.round(START + world.now + world.current.wallClockError);
const random = (): number => world.noise.next();

export {
  clearTimer as clearTimeout,
  monotonicNow as 'performance.now',
  random as 'Math.random',
  startTimer as setTimeout,
  wallClock as 'Date.now',
};
