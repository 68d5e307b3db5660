import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { z } from 'zod';
import { readManifest } from '../../../edge-agent/workloads/manifests.ts';
import { probeFault } from '../../../edge-agent/workloads/probes.ts';

const server = createServer(({ url = '', headers }, response) => {
  if (url !== '/silent') response.writeHead(Number(headers['x-status'] ?? url.slice(1))).end();
}).listen(0, '127.0.0.1');
await once(server, 'listening');
const { port } = z.object({ port: z.number() }).parse(server.address());
afterAll(() => server.close().closeAllConnections());

const runtime = {
  hasImage: async () => true,
  find: async () => undefined,
  exec: async (_: string, command: readonly string[]) => command.join(' ') === 'check /data',
};

function faultWith(probes: object): Promise<string | undefined> {
  const given = {
    name: 'app',
    image: 'app',
    env: [{ name: 'DIR', value: '/data' }],
    ports: [{ name: 'web', containerPort: port }],
    ...probes,
  };
  const [container] = readManifest(
    JSON.stringify({ metadata: { name: 'a', namespace: 'b' }, spec: { containers: [given] } }),
  ).spec.containers;
  if (!container) throw new Error('no container');
  return probeFault({ container, id: 'id', address: '127.0.0.1' }, runtime, new AbortController().signal);
}

const patient = (probe: object): object => ({ timeoutSeconds: 30, ...probe });
const get = (path: string, more = {}): object => patient({ httpGet: { port: 'web', path, ...more } });

test.each([
  ['no probe', {}],
  ['a redirect, by a named port', { readinessProbe: get('302') }],
  ['a header', { readinessProbe: get('/500', { httpHeaders: [{ name: 'X-Status', value: '200' }] }) }],
  ['an open port', { livenessProbe: patient({ tcpSocket: { port } }) }],
  ['a command with a variable', { readinessProbe: { exec: { command: ['check', '$(DIR)'] } } }],
  ['a startup probe that has been superseded', { startupProbe: get('/500'), readinessProbe: get('/200') }],
])('a container passes with %s', async (_, probes) => {
  expect(await faultWith(probes)).toBeUndefined();
});

test.each([
  ['liveness probe of app fails (/503 answered 503)', { readinessProbe: get('/200'), livenessProbe: get('/503') }],
  ['no answer within', { readinessProbe: { ...get('/silent'), timeoutSeconds: 0.05 } }],
  ['no port "admin"', { readinessProbe: { tcpSocket: { port: 'admin' } } }],
  ['startup probe of app fails (its command failed)', { startupProbe: { exec: { command: ['false'] } } }],
])('a container fails with: %s', async (fault, probes) => {
  expect(await faultWith(probes)).toContain(fault);
});
