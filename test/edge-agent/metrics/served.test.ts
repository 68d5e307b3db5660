import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { MAX_CLIENTS, MAX_RESOURCES_PER_CLIENT, Served, type SourceName } from '../../../edge-agent/metrics/served.ts';
import { listen } from '../../../lib/net/listen.ts';

const SERVICES = '/api/v1/services';

interface Call {
  readonly response: ServerResponse;
  readonly from: (source: SourceName) => void;
}

/** The test answers each request itself, over one real connection. */
async function start() {
  const [served, server] = [new Served(), createServer()];
  const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a test');
  const socket = connect(port, '127.0.0.1').resume();
  onTestFinished(() => {
    socket.destroy();
    server.close().closeAllConnections();
  });
  async function open(client: string, path: string, { isWatch = false, more = '' } = {}): Promise<Call> {
    socket.write(`GET ${path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer a\r\nuser-agent: ${client}\r\n${more}\r\n`);
    const [request, response] = await new Promise<[IncomingMessage, ServerResponse]>((resolve) =>
      server.once('request', (...pair) => resolve(pair)),
    );
    return { response, from: served.follow(request, response, path, isWatch) };
  }
  async function finish({ response, from }: Call, source: SourceName, bytes: number, status = 200): Promise<void> {
    from(source);
    await once(response.writeHead(status).end(Buffer.alloc(bytes)), 'finish');
  }
  return { served, socket, open, finish };
}

describe('served bytes', () => {
  it('add up to what the client received, by client, resource and source', async () => {
    const { served, socket, open, finish } = await start();
    await finish(await open('kubelet/v1.34.1', SERVICES), 'replica', 5000);
    await finish(await open('kubelet/v1.34.1', SERVICES), 'upstream', 100);
    await finish(await open('coredns', '/apis/apps/v1/namespaces/a/deployments/b/scale'), 'cache', 10);
    const about = (bytes: number) => expect.toSatisfy((counted: number) => counted > bytes && counted < bytes + 200);
    expect(served.tallies).toEqual([
      { client: 'kubelet', resource: 'services', requests: 2, bytes: { replica: about(5000), upstream: about(100) } },
      { client: 'coredns', resource: 'deployments.apps/scale', requests: 1, bytes: { cache: about(10) } },
    ]);
    const total = served.tallies.flatMap(({ bytes }) => Object.values(bytes)).reduce((sum, each) => sum + each);
    await vi.waitFor(() => expect(socket.bytesRead).toBe(total));
    expect(served.spared).toBe(served.tallies[0]?.bytes.replica);
  });

  it('follow an open watch from source to source, and spare nothing while there is no link to use', async () => {
    const { served, open } = await start();
    const { response, from } = await open('kube-proxy', SERVICES, { isWatch: true });
    const write = (bytes: number) => new Promise((resolve) => response.write(Buffer.alloc(bytes), resolve));
    from('upstream');
    await write(10);
    from('replica');
    await write(1000);
    served.link(false);
    await write(3000);
    expect([served.tallies[0]?.bytes.replica, served.spared]).toEqual([
      expect.closeTo(4000, -2),
      expect.closeTo(1000, -2),
    ]);
  });

  it('credit a large list only with what it would have taken compressed', async () => {
    const { served, open, finish } = await start();
    await finish(await open('kubelet', SERVICES, { more: 'accept-encoding: gzip\r\n' }), 'replica', 1_000_000);
    expect(served.spared).toBeCloseTo(100_000, -2);
  });

  it('have bounded labels, none of which goes to a refusal or to an odd name', async () => {
    const { served, open, finish } = await start();
    await finish(await open('refused', SERVICES), 'upstream', 1, 403);
    await finish(await open('a"b', SERVICES), 'upstream', 1);
    for (let n = 0; n < 40; n++) await finish(await open('busy', `/apis/a.example/v1/r${n}`), 'upstream', 1);
    for (let n = 0; n < 40; n++) await finish(await open(`client-${n}`, SERVICES), 'upstream', 1);
    const { tallies } = served;
    const clients = [...new Set(tallies.map(({ client }) => client))];
    expect([clients.slice(0, 3), clients.length]).toEqual([['_other', 'busy', 'client-0'], MAX_CLIENTS]);
    expect(tallies.filter(({ client }) => client === 'busy')).toHaveLength(MAX_RESOURCES_PER_CLIENT + 1);
    expect(tallies.reduce((sum, { requests }) => sum + requests, 0)).toBe(82);
  });
});
