// For node:timers/promises. Yielding takes a moment, so that messages and crashes can come in between.
import { world } from '../engine/world.ts';

export const setImmediate = (): Promise<void> => world.sleep(world.noise.between(0, 20));
