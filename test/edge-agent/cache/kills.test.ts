import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { bundleInto } from '../../support/bundle.ts';
import { seeded } from '../../support/properties.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { Story } from './story.ts';
import { openStore } from './test-store.ts';

const KILLS = 200;
const STORES = 2;

/** Kills the writer shortly after that many lines. Its first comes just before it recovers the store. */
async function killWhileWriting(program: string, dir: string, lines: number, delayMs: number): Promise<number[]> {
  const writer = spawn(process.execPath, [program, dir], { stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(writer, 'exit');
  const said: string[] = [];
  for await (const line of createInterface(writer.stdout)) {
    if (said.push(line) === lines) setTimeout(() => writer.kill('SIGKILL'), delayMs);
  }
  expect(await ended).toEqual([null, 'SIGKILL']);
  return z.array(z.number()).parse(JSON.parse(said.at(-1) ?? ''));
}

it(`serves every stored list, and rightly, after each of ${KILLS} kills`, { timeout: 600_000 }, async () => {
  const program = await bundleInto(await scratchFolder(), join(import.meta.dirname, 'writer.ts'));
  const moments = fc.sample(fc.tuple(fc.integer({ min: 1, max: 5 }), fc.nat(12)), seeded(KILLS)).values();
  const killInTurn = async (): Promise<void> => {
    const dir = await scratchFolder();
    let stored = await killWhileWriting(program, dir, 2, 0);
    for (const [lines, delayMs] of moments) {
      const said = await killWhileWriting(program, dir, lines, delayMs);
      const warnings: string[] = [];
      await using store = await openStore(dir, warnings);
      const served = (await (await Story.load(store)).served()).map((version) => version ?? 0);
      for (const [part, version] of served.entries()) {
        expect(version).toBeGreaterThanOrEqual(Math.max(said[part] ?? 1, stored[part] ?? 1));
      }
      expect(warnings).toEqual([]);
      stored = served;
    }
  };
  await Promise.all(Array.from({ length: STORES }, killInTurn));
});
