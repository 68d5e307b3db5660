// What can go wrong in the cloud.
import type { Fault } from '../engine/storm.ts';
import { world } from '../engine/world.ts';
import type { Cloud } from './cloud.ts';
import type { Weather } from './weather.ts';

/** The cloud's clock is trusted, so it is only ever a little off. */
export const MAX_SKEW_MS = 500;

export function cloudFaults(cloud: Cloud): Fault[] {
  const { random } = world;
  const { weather } = cloud;
  const spell =
    (name: Exclude<keyof Weather, 'carry' | 'call'>, choices: readonly number[]): Fault =>
    () => {
      weather[name] = random.pick(choices);
      return { what: `the cloud has ${name}=${weather[name]}`, end: () => Object.assign(weather, { [name]: 0 }) };
    };
  const crashInvocations: Fault = () => {
    for (const process of cloud.busy) process.fuse = random.whole(0, 20);
    return { what: 'the invocations under way will crash' };
  };
  return [
    spell('loss', [0.1, 0.3, 0.6, 1]),
    spell('repeats', [0.3, 1]),
    spell('delayMs', [500, 3000, 12_000, 40_000]),
    spell('throttling', [0.05, 0.2, 0.5, 1]),
    spell('latencyMs', [200, 1000, 3000]),
    spell('crashes', [0.2, 0.6, 1]),
    spell('skewMs', [MAX_SKEW_MS]),
    crashInvocations,
  ];
}
