import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createSecureServer, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { type Caller, KUBELET } from '../../../edge-agent/proxy/caller.ts';
import { type Patience, UnreachableError, Upstream } from '../../../edge-agent/proxy/upstream.ts';
import { type HttpRequest, readBody } from '../../../lib/net/http.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import { DEFAULT_GRACE_SECONDS, timingFor } from '../../../lib/protocol/timing.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { Uplink } from '../../../local/fleet/uplink.ts';
import { recordingLogger } from '../../local/cloud/test-cloud.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { stopClock, waitedFor } from '../../support/stopped-clock.ts';
import { CERTIFICATE_FILES, loadCredential, writeCertificate } from '../host/test-credential.ts';

const timing = { ...timingFor(8), report: 200, grace: 4000 };

/** Its API server begins every answer, and ends none by itself. */
async function startUpstream({ pace = timing, isCut = false } = {}) {
  const [dir, authority] = [await scratchFolder(), await createAuthority('test')];
  const serving = await issue(authority, { commonName: 'server', hosts: ['127.0.0.1'] });
  const settings = { maxHeaderListSize: 2 ** 20, maxConcurrentStreams: 100 };
  const server = createSecureServer({ ...serving, settings });
  const [streams, sockets, logged]: [ServerHttp2Stream[], Socket[], string[]] = [[], [], []];
  server.on('connection', (socket) => sockets.push(socket));
  server.on('stream', (stream) => {
    streams.push(stream.on('error', () => {}));
    stream.respond({ ':status': 200 });
    stream.write('begun');
  });
  const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a test');
  const apiServer = { ...CERTIFICATE_FILES, url: `https://127.0.0.1:${port}`, caFile: join(dir, 'ca.crt') };
  await writeFile(apiServer.caFile, authority.cert);
  await writeCertificate(dir, await issue(authority, { commonName: 'system:node:till' }));
  const credential = await loadCredential(dir);
  const uplink = await Uplink.start({ routes: [{ destination: 'api-server', host: '127.0.0.1', port }] });
  if (isCut) uplink.cut();
  const upstream = new Upstream(apiServer, credential, uplink.dial, () => pace, recordingLogger(logged));
  const lifetime = new Scope();
  const running = upstream.run(lifetime.signal);
  onTestFinished(async () => {
    lifetime.abort();
    server.close();
    await Promise.all([running, uplink[Symbol.asyncDispose]()]);
  });
  const get = (headers?: HttpRequest['headers'], caller: Caller = KUBELET, patience?: Patience) =>
    upstream.transport(caller, patience)({ method: 'GET', path: '/', headers, signal: lifetime.signal });
  return { get, streams, sockets, logged, uplink, upstream };
}

it('does not take a quiet watch for an outage when the server has said GOAWAY', async () => {
  const { get, streams, logged } = await startUpstream();
  const { body } = await get();
  streams[0]?.session?.goaway();
  await new Promise((resolve) => body.resume().on('close', resolve));
  expect(logged).toEqual([]);
  expect((await get()).status).toBe(200);
});

it('does not pass off an answer that was cut short as a whole one', async () => {
  const { get, sockets } = await startUpstream();
  const { body } = await get();
  await once(body, 'readable');
  const reading = readBody(body, 100);
  sockets[0]?.destroy();
  await expect(reading).rejects.toThrow();
});

it('does not take a repeated header for an outage', async () => {
  const { get } = await startUpstream();
  await expect(get({ 'user-agent': ['a', 'b'] })).rejects.toMatchObject({ code: 400 });
});

it('keeps the shared connection through a request with very large headers', async () => {
  const { get, sockets } = await startUpstream();
  for (const padding of ['', 'a'.repeat(60_000), ''])
    expect((await get({ 'x-one': padding, 'x-two': padding })).status).toBe(200);
  expect(sockets).toHaveLength(1);
});

it('answers more watches than a connection has streams, though they all come at once', async () => {
  const { get, streams, sockets } = await startUpstream();
  const watches = Promise.allSettled(Array.from({ length: 250 }, () => get()));
  await expect.poll(() => streams.length).toBe(250);
  expect((await watches).filter(({ status }) => status === 'rejected')).toEqual([]);
  expect(sockets).toHaveLength(3);
});

describe('on a link that goes silent, at the usual intervals', () => {
  const pace = timingFor(DEFAULT_GRACE_SECONDS);
  beforeEach(stopClock);

  it.each(['before', 'after'])(
    'lets kubelet have the cache within a second, if that is %s it connects',
    async (when) => {
      const { get, uplink } = await startUpstream({ pace, isCut: when === 'before' });
      if (when === 'after') await get();
      uplink.cut();
      const asked = get({}, KUBELET, 'impatient');
      expect(await waitedFor(asked, 20)).toBeLessThan(1000);
      await expect(asked).rejects.toThrow(UnreachableError);
    },
  );

  it("ends kubelet's and a pod's dead watches within 30 s, and opens new ones", async () => {
    const { get, sockets, uplink, upstream } = await startUpstream({ pace });
    const pod: Caller = { kind: 'anonymous', id: 'anonymous' };
    const watches = [await get(), await get({}, pod)];
    await Promise.all(watches.map(({ body }) => once(body, 'data')));
    expect(sockets).toHaveLength(2);
    uplink.strand();
    const ended = Promise.allSettled(watches.map(({ body }) => finished(body)));
    expect(await waitedFor(ended, 100)).toBeLessThan(30_000 - pace.ping);

    await upstream.changed.until(() => upstream.reachable, AbortSignal.timeout(20_000));
    expect((await get({}, pod)).status).toBe(200);
  });
});
