import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { Child } from '../../../local/cluster/child.ts';
import { waitFor } from '../../../local/cluster/wait.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { liveProcesses } from './scratch.ts';

function shell(script: string, folder: string): Child {
  return new Child({ name: 'The part', command: '/bin/sh', args: ['-c', script], logPath: join(folder, 'part.log') });
}

const inGroup = (pid: number | undefined): unknown[] => liveProcesses().filter(({ group }) => group === pid);

test("a child that dies fails a wait with its name and the end of this run's log", async () => {
  const folder = await scratchFolder();
  await writeFile(join(folder, 'part.log'), 'from an earlier run\n');
  const children = [shell('echo no such flag >&2; exit 3', folder)];
  await expect(waitFor('it', () => Promise.reject(new Error('not yet')), { children })).rejects.toThrow(
    `The part exited with code 3. The end of ${folder}/part.log:\n  no such flag`,
  );
});

test('a wait that runs out says what was last in the way', async () => {
  const waiting = waitFor('a leader', () => Promise.reject(new Error('pool-1 has none')), { timeoutMs: 1000 });
  await expect(waiting).rejects.toThrow('Gave up waiting for a leader after 1 s: pool-1 has none.');
});

test('stopping a child, even a frozen one, also ends what it started', async () => {
  const child = shell('sleep 600 & sleep 600 & wait', await scratchFolder());
  const { pid } = child;
  await expect.poll(() => inGroup(pid)).toHaveLength(4);
  child.freeze();
  await child[Symbol.asyncDispose]();
  expect(child.died).toBe(false);
  await expect.poll(() => inGroup(pid)).toEqual([]);
});

test('a child ends when its owner is SIGKILLed', async () => {
  const folder = await scratchFolder();
  const spec = { name: 'sleeper', command: 'sleep', args: ['600'], logPath: join(folder, 'log') };
  const contents = `import { Child } from './local/cluster/child.ts';
    process.stdout.write(String(new Child(${JSON.stringify(spec)}).pid));`;
  const outfile = join(folder, 'owner.cjs');
  await build({ stdin: { contents, resolveDir: process.cwd() }, bundle: true, platform: 'node', outfile });
  const owner = spawn(process.execPath, [outfile]);
  onTestFinished(() => void owner.kill('SIGKILL'));
  const pid = Number(String(await once(owner.stdout, 'data')));
  await expect.poll(() => inGroup(pid)).toHaveLength(2);

  owner.kill('SIGKILL');
  await expect.poll(() => inGroup(pid)).toEqual([]);
});
