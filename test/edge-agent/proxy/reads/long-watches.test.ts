import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { type Caller, KUBELET } from '../../../../edge-agent/proxy/caller.ts';
import { LongWatches } from '../../../../edge-agent/proxy/reads/long-watches.ts';
import type { Transport } from '../../../../lib/net/http.ts';
import { timingFor } from '../../../../lib/protocol/timing.ts';
import { Scope } from '../../../../lib/runtime/tasks.ts';

const timing = timingFor(50);
const LAP_MS = 420_000;
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

function pathOf(version: number, collection = 'configmaps?', seconds = LAP_MS / 1000): string {
  return `/api/v1/${collection}watch=true&allowWatchBookmarks=true&resourceVersion=${version}&timeoutSeconds=${seconds}`;
}

function event(version: number): string {
  return `${JSON.stringify({ type: 'MODIFIED', object: { metadata: { name: 'a', resourceVersion: `${version}` } } })}\n`;
}

function start() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const server = { status: 200 };
  const opened: { path: string; body: PassThrough }[] = [];
  const send: Transport = async ({ path, signal }) => {
    const body = new PassThrough().on('error', () => {});
    signal.addEventListener('abort', () => body.destroy(new Error('cancelled')));
    opened.push({ path, body });
    return { status: server.status, headers: {}, body };
  };
  const watches = new LongWatches(() => timing);
  /** As in the proxy, the request's signal aborts once it has been answered. */
  const watch = async (path: string, caller: Caller = KUBELET, accept = 'application/json') => {
    const client = new Scope();
    const request = { method: 'GET', path, headers: { accept }, signal: client.signal };
    const { status, body } = await watches.transport(caller, send)(request);
    const got = text(body)
      .catch(() => 'broken')
      .finally(() => client.abort());
    return { status, got, client };
  };
  const lap = async (path: string, caller?: Caller): Promise<string> => {
    const { got } = await watch(path, caller);
    await pass(LAP_MS);
    return got;
  };
  return { server, opened, watch, lap, open: () => opened.map(({ body }) => !body.destroyed) };
}

it('ends each lap on time, and gives every event once and whole, wherever the end falls', async () => {
  const { opened, watch, lap } = start();
  const first = await watch(pathOf(1));
  opened[0].body.write(event(2) + event(3).slice(0, 20));
  await pass(LAP_MS);
  expect(await first.got).toBe(event(2));
  opened[0].body.write(event(3).slice(20) + event(4));
  expect(await lap(pathOf(2))).toBe(event(3) + event(4));
  expect(await lap(pathOf(4))).toBe('');
  expect(opened.map(({ path }) => path)).toEqual([
    '/api/v1/configmaps?watch=true&allowWatchBookmarks=true&timeoutSeconds=3600&resourceVersion=1',
  ]);
});

it('asks the API server again before an hour is up, and passes on its refusal', async () => {
  const { server, watch, lap, open } = start();
  for (let count = 0; count < 8; count++) await lap(pathOf(1));
  expect(open()).toEqual([true]);
  server.status = 403;
  expect((await watch(pathOf(1))).status).toBe(403);
  expect(open()[0]).toBe(false);
});

const pod = (credential: string): Caller => ({ kind: 'bearer', id: 'account', credential });

it("puts a caller's next lap to the API server once that has refused it anything, and nobody else's", async () => {
  const { server, watch } = start();
  const callers = [pod('own'), pod('other')];
  const laps = await Promise.all(callers.map((caller) => watch(pathOf(1), caller)));
  server.status = 403;
  await watch('/api/v1/namespaces/a/secrets/b', pod('own'));
  await pass(LAP_MS);
  await Promise.all(laps.map(({ got }) => got));
  const next = await Promise.all(callers.map((caller) => watch(pathOf(1), caller)));
  expect(next.map(({ status }) => status)).toEqual([403, 200]);
});

it.each([
  ['another token of the same account', pathOf(1), pod('other')],
  ['another version', pathOf(2), pod('own')],
  ['another selection', pathOf(1, 'configmaps?labelSelector=a&'), pod('own')],
])('does not lend a watch to %s, and closes one that nobody comes back for', async (_, path, caller) => {
  const { watch, lap, open } = start();
  await lap(pathOf(1), pod('own'));
  await watch(path, caller);
  expect(open()).toEqual([true, true]);
  await pass(timing.reply);
  expect(open()).toEqual([false, true]);
});

it('closes the watch with a client that leaves, in its first lap or a later one', async () => {
  const { watch, lap, open } = start();
  (await watch(pathOf(1))).client.abort();
  await lap(pathOf(1));
  (await watch(pathOf(1))).client.abort();
  expect(open()).toEqual([false, false]);
});

it('ends or breaks a lap as the API server does, and then opens anew', async () => {
  const { opened, watch, lap } = start();
  const expired = '{"type":"ERROR","object":{"kind":"Status","metadata":{},"code":410}}\n';
  const ended = await watch(pathOf(1));
  opened[0].body.end(expired);
  expect(await ended.got).toBe(expired);
  const broken = await watch(pathOf(1));
  opened[1].body.destroy(new Error('the connection went silent'));
  expect(await broken.got).toBe('broken');
  await lap(pathOf(1));
  opened[2].body.destroy(new Error('the connection went silent'));
  expect(await lap(pathOf(1))).toBe('');
  expect(opened).toHaveLength(4);
});

it('does without bookmarks for one Node, and not for all', async () => {
  const { opened, watch } = start();
  for (const nodes of ['nodes?fieldSelector=metadata.name%3Da&', 'nodes?']) await watch(pathOf(1, nodes));
  expect(opened.map(({ path }) => path.includes('allowWatchBookmarks'))).toEqual([false, true]);
});

it.each([
  ['a short watch', pathOf(1, 'configmaps?', 30), undefined],
  ['a watch that starts with the current objects', pathOf(0), undefined],
  ["kubelet's watch of its pods", pathOf(1, 'pods?'), undefined],
  ['a watch of a table', pathOf(1), 'application/json;as=Table;v=v1;g=meta.k8s.io'],
  ['a watch in protobuf', pathOf(1), 'application/vnd.kubernetes.protobuf'],
])('leaves %s as it is', async (_, path, accept) => {
  const { opened, watch } = start();
  await watch(path, KUBELET, accept);
  expect(opened[0].path).toBe(path);
});
