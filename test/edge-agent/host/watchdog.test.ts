import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Watchdog } from '../../../edge-agent/host/watchdog.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';

it('reports for as long as the port answers, over one connection, and again once it answers again', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'rockpool-watchdog-'));
  await writeFile(join(dir, 'told'), '');
  await writeFile(join(dir, 'systemd-notify'), `#!/bin/sh\necho "$2" >> '${dir}/told'\n`, { mode: 0o755 });
  vi.stubEnv('PATH', `${dir}${delimiter}${process.env.PATH}`);
  const told = async () => (await readFile(join(dir, 'told'), 'utf8')).split('WATCHDOG=1\n').length - 1;

  const authority = await createAuthority('authority');
  const port = { works: true, connections: 0, failures: 0 };
  const server = createServer(await issue(authority, { commonName: 'agent', hosts: ['127.0.0.1'] }), (_, response) => {
    if (!port.works) port.failures++;
    response.writeHead(port.works ? 200 : 500).end('{}');
  });
  server.keepAliveTimeout = 0;
  server.on('secureConnection', () => port.connections++);
  const url = `https://127.0.0.1:${await listen(server, { host: '127.0.0.1', port: 0 }, 'the port')}`;
  const life = new Scope();
  const watchdog = new Watchdog({ watchdogMs: 4000 }, { server: url, ca: authority.cert }, createLogger('silent'));
  const running = watchdog.run(life.signal);
  onTestFinished(async () => {
    life.abort();
    await running;
    server.close().closeAllConnections();
    vi.unstubAllEnvs();
    await rm(dir, { recursive: true });
  });

  await expect.poll(told).toBeGreaterThanOrEqual(1);
  const connections = port.connections;
  await expect.poll(told).toBeGreaterThanOrEqual(2);
  expect(port.connections).toBe(connections);

  port.works = false;
  await expect.poll(() => port.failures).toBeGreaterThanOrEqual(1);
  const before = await told();
  await expect.poll(() => port.failures).toBeGreaterThanOrEqual(2);
  expect(await told()).toBe(before);

  port.works = true;
  await expect.poll(told).toBeGreaterThan(before);
});
