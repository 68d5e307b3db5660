import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../../lib/net/listen.ts';
import { type CloudConfig, LOOPBACK } from '../../../local/cloud/config.ts';
import { isCloudServing, readCloudEndpoint, readDomainEvents } from '../../../local/cloud/control.ts';
import { PortClaim } from '../../../local/cluster/ports.ts';
import { bundleInto } from '../../support/bundle.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { connectAs, type Device, fetchFrom } from './test-cloud.ts';

interface Running {
  kill(signal: NodeJS.Signals): void;
  readonly ended: Promise<{ code: number | null; stdout: string; stderr: string }>;
}

let program: string;
beforeAll(async () => {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-program-'));
  program = await bundleInto(dir, join(import.meta.dirname, 'remembering-cloud.ts'));
  return () => rm(dir, { recursive: true });
});

function launch(...args: string[]): Running {
  const child = spawn(process.execPath, [program, ...args]);
  const ended = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]).then(
    ([[code], stdout, stderr]) => ({ code, stdout, stderr }),
  );
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { kill: (signal) => child.kill(signal), ended };
}

async function launchWith(config: Partial<CloudConfig>): Promise<Running> {
  const path = join(await scratchFolder(), 'cloud.json');
  await writeFile(path, JSON.stringify({ fleet: 'test', httpsPort: 0, mqttPort: 0, minuteMs: 60_000, ...config }));
  return launch('--config', path);
}

async function serve(config: Partial<CloudConfig> & { dir: string }): Promise<Running> {
  const running = await launchWith(config);
  let ending: unknown;
  void running.ended.then((ended) => {
    ending = ended;
  });
  await expect.poll(() => ending ?? isCloudServing(config.dir)).toBeTruthy();
  expect(ending, 'how the cloud ended').toBeUndefined();
  return running;
}

async function ask<T>(dir: string, path: string): Promise<T> {
  const endpoint = await readCloudEndpoint(dir);
  return JSON.parse((await fetchFrom(endpoint, path, { method: 'POST', token: endpoint.token })).text);
}

async function expectRefusal(running: Running, cause: RegExp): Promise<void> {
  const { code, stderr } = await running.ended;
  expect({ code, lines: stderr.trim().split('\n') }).toEqual({ code: 1, lines: [expect.stringMatching(cause)] });
}

test.each([
  { signal: 'SIGKILL', code: null, shift: 'held' },
  { signal: 'SIGTERM', code: 0, shift: 'released' },
] as const)('all state survives $signal, and a running shift is left $shift', async ({ signal, code, shift }) => {
  const dir = await scratchFolder();
  // While the cloud is down, any connection on the machine might be given a port that the kernel had chosen for it.
  await using claim = new PortClaim('a test');
  const config = { dir, httpsPort: await claim.take(), mqttPort: await claim.take() };
  const first = await serve(config);
  const { ca, token } = await readCloudEndpoint(dir);
  const device = await ask<Device>(dir, '/enrol/v1');
  await connectAs(device);
  await ask(dir, '/v1/remember');
  await expect.poll(() => ask(dir, '/v1/recall')).toMatchObject({ shift: 'held' });
  first.kill(signal);
  expect(await first.ended).toMatchObject({ code, stderr: '' });
  expect(await isCloudServing(dir)).toBe(false);

  await serve(config);
  expect(await readCloudEndpoint(dir)).toMatchObject({ ca, token });
  expect(await readFile(join(dir, 'ca.crt'), 'utf8')).toBe(ca);
  expect(await ask(dir, '/v1/recall')).toEqual({ shift, secret: 'kept', blobs: ['checkpoint'] });
  expect(await readDomainEvents(dir)).toMatchObject([{ type: 'ClusterAdded' }]);
  expect((await connectAs(device)).connected).toBe(true);
  for (const file of ['endpoint.json', 'identity.json', 'secrets/note.value']) {
    expect((await stat(join(dir, file))).mode & 0o777).toBe(0o600);
  }
});

test('neither a stray error in a handler nor a second cloud in its folder disturbs a cloud', async () => {
  const dir = await scratchFolder();
  const first = await serve({ dir });
  await ask(dir, '/v1/slip');
  await expectRefusal(await launchWith({ dir }), /Another embedded cloud is using/);

  expect(await isCloudServing(dir)).toBe(true);
  first.kill('SIGTERM');
  expect(await first.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('a forgotten promise') });
});

test.each(['httpsPort', 'mqttPort'])('its %s being in use gets one clear line', async (setting) => {
  const holder = createServer();
  onTestFinished(() => void holder.close());
  const port = await listen(holder, { host: LOOPBACK, port: 0 }, 'the test');
  await expectRefusal(await launchWith({ dir: await scratchFolder(), [setting]: port }), RegExp(`:${port} .* in use`));
});

test('bad settings get one clear line', async () => {
  const dir = await scratchFolder();
  await expectRefusal(launch(), /pass --config FILE/);
  await expectRefusal(launch('--config', join(dir, 'absent.json')), /absent.json: there is no such file/);
  await expectRefusal(await launchWith({ dir, fleet: 'No Good' }), /cloud.json:1: fleet: a fleet name has/);
  await writeFile(join(dir, 'identity.json'), '{');
  await expectRefusal(await launchWith({ dir }), /identity.json is damaged/);
});
