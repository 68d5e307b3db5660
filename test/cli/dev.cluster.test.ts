// Drives the built CLI as a user would. The tests in the first group share one fleet, and run in order.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { programPath } from '../../lib/runtime/programs.ts';
import { addressSchema } from '../../local/fleet/control-protocol.ts';
import { liveProcesses, writeScript } from '../local/cluster/scratch.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const run = promisify(execFile);

const statusSchema = z.object({
  pools: z.tuple([
    z.object({ leader: z.string().nullable(), nodes: z.array(z.object({ name: z.string(), state: z.string() })) }),
  ]),
});

function processesOf(dir: string): string[] {
  return liveProcesses().flatMap(({ command }) => (command.includes(dir) ? [command] : []));
}

describe('a detached fleet', () => {
  let dir: string;
  const rockpool = (...args: string[]) => run(process.execPath, [programPath('cli'), ...args, '--dir', dir]);
  const kubectl = async (kubeconfig: string, command: string): Promise<string> => {
    const flags = ['--kubeconfig', join(dir, kubeconfig), '--cache-dir', join(dir, 'kubectl-cache')];
    return (await run(join(dir, 'bin/kubectl'), [...flags, ...command.split(' ')])).stdout;
  };
  const pool = async () => statusSchema.parse(JSON.parse((await rockpool('status', '--json')).stdout)).pools[0];
  const stateOf = async (node: string) => (await pool()).nodes.find(({ name }) => name === node)?.state;
  const read = (path: string): Promise<string> => readFile(join(dir, path), 'utf8');
  const agentPid = async (node: string): Promise<number> => Number(await read(`nodes/${node}/agent.pid`));
  const isAlive = (pid: number): boolean => liveProcesses().some((live) => live.pid === pid);
  const slowly = { interval: 500 };

  beforeAll(async () => {
    dir = await mkdtemp(join(tmpdir(), 'rockpool-dev-'));
  });
  afterAll(async () => {
    await rockpool('dev', 'down');
    await rm(dir, { recursive: true, force: true });
  });

  test('is ready when up returns, and cannot be started twice', async () => {
    const { stdout } = await rockpool('dev', 'up', '--detach', '--nodes', '2', '--grace', '10');
    expect(stdout).toContain('dev cut node-2');
    expect(await pool()).toEqual({
      leader: expect.stringMatching(/^node-[12]$/),
      nodes: ['node-1', 'node-2'].map((name) => ({ name, state: 'direct' })),
    });
    await expect(rockpool('dev', 'up', '--detach')).rejects.toThrow('already running');
  });

  test('gives a Deployment real endpoints, and shows its Service through an agent', async () => {
    await kubectl('admin.kubeconfig', 'create deployment web --image nginx --replicas 3');
    await kubectl('admin.kubeconfig', 'expose deployment web --port 80');
    const readiness = 'get endpointslices -l app=web -o jsonpath={.items[*].endpoints[*].conditions.ready}';
    await expect.poll(() => kubectl('admin.kubeconfig', readiness), slowly).toBe('true true true');
    await expect
      .poll(() => kubectl('nodes/node-1/kubeconfig', 'get services -o name'), slowly)
      .toContain('service/web');
  });

  test('does nothing for a command that names an unknown node', async () => {
    await expect(rockpool('dev', 'kill', 'node-1', 'node-9')).rejects.toThrow('Choose from: node-1, node-2');
    expect(isAlive(await agentPid('node-1'))).toBe(true);
  });

  test('relays a node that is cut off, through a kill and a start, until it is restored', async () => {
    const node = (await pool()).leader === 'node-1' ? 'node-2' : 'node-1';
    await rockpool('dev', 'cut', node);
    await expect.poll(() => stateOf(node), slowly).toBe('relayed');

    const pid = await agentPid(node);
    await rockpool('dev', 'kill', node);
    expect(isAlive(pid)).toBe(false);
    await expect.poll(() => stateOf(node), slowly).toBe('dead');
    await rockpool('dev', 'start', node);
    await expect.poll(() => stateOf(node), slowly).toBe('relayed');

    await rockpool('dev', 'restore', node);
    await expect.poll(() => stateOf(node), slowly).toBe('direct');
  });

  test('brings back an agent that was killed by hand', async () => {
    process.kill(await agentPid('node-2'), 'SIGKILL');
    await rockpool('dev', 'start', 'node-2');
    expect(await kubectl('nodes/node-2/kubeconfig', 'get node node-2 -o name')).toBe('node/node-2\n');
  });

  test('stops and starts its cloud, and sets its faults', async () => {
    await rockpool('dev', 'kill', 'cloud');
    await expect(rockpool('dev', 'faults', '--drop', '0.1')).rejects.toThrow('does not answer');
    await rockpool('dev', 'start', 'cloud');
    expect((await rockpool('dev', 'faults', '--repeat', '0.5')).stdout).toContain('repeated 0.5');
  });

  test('leaves no process after down, and resumes with its objects and ports', async () => {
    const kubeconfig = await read('nodes/node-1/kubeconfig');
    await rockpool('dev', 'down');
    expect(processesOf(dir)).toEqual([]);

    await rockpool('dev', 'up', '--detach');
    expect(await read('nodes/node-1/kubeconfig')).toBe(kubeconfig);
    expect(await kubectl('nodes/node-1/kubeconfig', 'get services -o name')).toContain('service/web');
  });

  test('leaves no process when its supervisor is SIGKILLed', async () => {
    process.kill(addressSchema.parse(JSON.parse(await read('control.json'))).pid, 'SIGKILL');
    await expect.poll(() => processesOf(dir)).toEqual([]);
    expect((await rockpool('dev', 'down')).stdout).toContain('No fleet is running');
  });
});

test('a binary that dies fails up with its name and its log, and leaves no process', async () => {
  const [dir, assets] = [await scratchFolder(), await scratchFolder()];
  await writeScript(join(assets, 'etcd'), '[ "$1" = --version ] && exec echo 3.6.5; echo the disk is full; exit 1');
  const env = {
    ...process.env,
    KUBEBUILDER_ASSETS: assets,
    PATH: `${process.env.KUBEBUILDER_ASSETS ?? assets}:${process.env.PATH}`,
  };
  await expect(
    run(process.execPath, [programPath('cli'), 'dev', 'up', '--detach', '--dir', dir], { env }),
  ).rejects.toThrow(/etcd exited with code 1.*the disk is full/s);
  expect(processesOf(dir)).toEqual([]);
});

test.each([
  ['SIGINT', []],
  ['SIGTERM', ['--detach']],
  ['SIGKILL', ['--detach']],
] as const)('%s during up %j leaves no process', async (signal, flags) => {
  const dir = await scratchFolder();
  const up = spawn(process.execPath, [programPath('cli'), 'dev', 'up', '--dir', dir, ...flags], { stdio: 'ignore' });
  onTestFinished(() => void up.kill('SIGKILL'));
  await expect.poll(() => processesOf(dir).join()).toContain('kube-apiserver');
  up.kill(signal);
  await once(up, 'exit');
  await expect.poll(() => processesOf(dir)).toEqual([]);
});
