import { spawn } from 'node:child_process';
import { mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { InputError } from '../../../lib/runtime/errors.ts';
import { bringDown, commandNodes } from '../../../local/fleet/control-client.ts';
import { addressSchema } from '../../../local/fleet/control-protocol.ts';
import { ControlServer } from '../../../local/fleet/control-server.ts';
import { layoutOf } from '../../../local/fleet/layout.ts';
import { claimFolder } from '../../../local/fleet/plan.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { liveProcesses } from '../cluster/scratch.ts';

async function serve(dir: string) {
  const down = vi.fn(async () => {});
  const control = await ControlServer.open(dir, down);
  onTestFinished(() => control.close());
  return { down, address: addressSchema.parse(JSON.parse(await readFile(layoutOf(dir).control, 'utf8'))) };
}

test('a fleet that is still starting can be brought down, however long its path, and takes no other command', async () => {
  const dir = join(await scratchFolder(), 'long'.repeat(50), 'longer'.repeat(30));
  await mkdir(dir, { recursive: true });
  const { down } = await serve(dir);
  await expect(commandNodes(dir, 'cut', ['node-1'])).rejects.toThrow('still starting');
  expect(await bringDown(dir)).toBe(true);
  expect(down).toHaveBeenCalledOnce();
});

test('a failure to stop reaches whoever asked', async () => {
  const dir = await scratchFolder();
  (await serve(dir)).down.mockRejectedValue(new InputError('the cluster does not answer'));
  await expect(bringDown(dir)).rejects.toThrow('the cluster does not answer');
});

test('a fleet whose folder is removed stops', async () => {
  const dir = await scratchFolder();
  const { down } = await serve(dir);
  await rm(dir, { recursive: true });
  await expect.poll(() => down).toHaveBeenCalledOnce();
});

test('only the owner can read the token', async () => {
  const dir = await scratchFolder();
  await serve(dir);
  expect((await stat(layoutOf(dir).control)).mode & 0o777).toBe(0o600);
});

test("a dead run's pid and port, now in other hands, come to no harm", async () => {
  const other = await serve(await scratchFolder());
  const bystander = spawn('sleep', ['600']);
  onTestFinished(() => void bystander.kill());
  const dir = await scratchFolder();
  await writeFile(layoutOf(dir).control, JSON.stringify({ ...other.address, token: 'stale', pid: bystander.pid }));

  expect(await bringDown(dir)).toBe(false);
  expect(other.down).not.toHaveBeenCalled();
  expect(liveProcesses().map(({ pid }) => pid)).toContain(bystander.pid);
});

test('where nothing runs, down succeeds and other commands say so', async () => {
  const dir = join(await scratchFolder(), 'nowhere');
  expect(await bringDown(dir)).toBe(false);
  await expect(commandNodes(dir, 'kill', ['node-1'])).rejects.toThrow(`No dev fleet is running in ${dir}`);
});

test('a fleet that runs without a channel is not reported as stopped', async () => {
  const dir = await scratchFolder();
  const { claim } = await claimFolder(dir, {});
  onTestFinished(() => claim[Symbol.asyncDispose]());
  await expect(bringDown(dir)).rejects.toThrow('takes no commands');
});
