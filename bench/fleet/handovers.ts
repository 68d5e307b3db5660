// When one shift of the feed relieved another, from the embedded cloud's log.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { DevFleet } from '../../local/fleet/dev-fleet.ts';
import { layoutOf } from '../../local/fleet/layout.ts';

const lineSchema = z.object({ time: z.iso.datetime() });

/** By the wall clock. */
export async function handoverTimes({ dir }: DevFleet): Promise<number[]> {
  const lines = (await readFile(join(layoutOf(dir).logs, 'cloud.log'), 'utf8')).split('\n');
  return lines
    .filter((line) => line.includes('"msg":"a successor has taken the feed"'))
    .map((line) => Date.parse(lineSchema.parse(JSON.parse(line)).time));
}
