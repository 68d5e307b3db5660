// Whether a process that lives through the whole soak holds more at the end than it did in the middle.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../lib/runtime/errors.ts';
import { sum, type Unit } from '../figures.ts';
import { MEGABYTE, usageOf } from '../footprint/usage.ts';

export const MEASURES = ['memory', 'descriptors', 'disk'] as const;
export type Measure = (typeof MEASURES)[number];

/** Memory is private and resident. It and the disk are in megabytes. */
export type Sample = Readonly<Record<Measure, number>>;

export const UNITS: Readonly<Record<Measure, Unit>> = { memory: 'mb', descriptors: 'count', disk: 'mb' };

/** A process's first minutes fill its caches, and are no measure of the rest. */
export const LEAST_JUDGED_MINUTES = 20;

/** How far a level moves with no leak. */
export const NOISE: Readonly<Record<'agent' | 'cloud', Sample>> = {
  agent: { memory: 4, descriptors: 4, disk: 2 },
  cloud: { memory: 16, descriptors: 8, disk: 4 },
};

/** A store deletes files as it goes. */
async function sizeOf(path: string): Promise<number> {
  try {
    const found = await stat(path);
    if (!found.isDirectory()) return found.size;
    return sum(await Promise.all((await readdir(path)).map((name) => sizeOf(join(path, name)))));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return 0;
    throw error;
  }
}

export async function sampleOf(pid: number | undefined, dir: string): Promise<Sample> {
  return {
    memory: (await usageOf(pid)).privateMb,
    descriptors: (await readdir(`/proc/${pid}/fd`)).length,
    disk: (await sizeOf(dir)) / MEGABYTE,
  };
}

/**
 * The level in each third of the samples. Garbage, requests under way and a store's log come and go, and a leak is
 * what stays. So a level is the lower quartile, and not the mean. It is NaN where there are no samples.
 */
export function levelsOf(values: readonly number[]): [first: number, middle: number, last: number] {
  const level = (third: number): number => {
    const part = values.slice((third * values.length) / 3, ((third + 1) * values.length) / 3);
    return part.toSorted((a, b) => a - b)[Math.floor(part.length / 4)] ?? Number.NaN;
  };
  return [level(0), level(1), level(2)];
}
