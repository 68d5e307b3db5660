// The HTTPS server that kubelet and pods take for the API server.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { Duplex } from 'node:stream';
import { badRequest, StatusError } from '../../lib/kube/status.ts';
import type { Endpoint } from '../../lib/net/dial.ts';
import { TooLargeError } from '../../lib/net/http.ts';
import { limitPerAddress, listen, NO_AUTHORITIES } from '../../lib/net/listen.ts';
import type { Credential } from '../../lib/pki/certificates.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import type { Metering } from '../metrics/metering.ts';
import type { Callers } from './callers.ts';
import { type Exchange, sendBody, sendJson, sendStatus } from './exchange.ts';
import { forward, forwardUpgrade, refuseUpgrade } from './forward.ts';
import type { Upstream } from './upstream.ts';

export const STATUS_PATH = '/rockpool/status';
export const METRICS_PATH = '/rockpool/metrics';

/** Serves a request, or returns false having done nothing. */
export interface Route {
  serve(exchange: Exchange): Promise<boolean>;
}

export interface ProxyParts {
  readonly callers: Callers;
  readonly upstream: Upstream;
  /** What none of these serves is passed through. */
  readonly routes: readonly Route[];
  readonly status: () => object;
  readonly metering: Pick<Metering, 'follow' | 'metrics'>;
  readonly log: Logger;
}

export interface Listener extends Disposable {
  present(credential: Credential): void;
}

/** Longer than Go's clients keep an idle connection, so that it is they who close it. */
const KEEP_ALIVE_MS = 120_000;
/** Far above any token or selector. With the limits on connections, it bounds what a stranger can make the agent hold. */
const MAX_HEADER_BYTES = 128 * 1024;
const MAX_CONNECTIONS = 4096;
/** Each watch is a connection. kubelet has one for every ConfigMap and Secret in use, and a pod far fewer. */
export const CONNECTIONS_PER_POD = 256;

async function route({ upstream, routes, status, metering }: ProxyParts, asked: Exchange): Promise<void> {
  const { path, caller, response } = asked;
  if (path === STATUS_PATH && caller.kind === 'kubelet') return sendJson(response, 200, status());
  if (path === METRICS_PATH && caller.kind === 'kubelet') {
    return sendBody(response, 200, 'text/plain; charset=utf-8', Buffer.from(await metering.metrics()));
  }
  const exchange = { ...asked, servedFrom: metering.follow(asked) };
  for (const each of routes) if (await each.serve(exchange)) return;
  await forward(upstream.transport(caller), exchange);
}

function asStatus(error: unknown, log: Logger): StatusError {
  if (error instanceof StatusError) return error;
  if (error instanceof TooLargeError) return new StatusError(413, 'RequestEntityTooLarge', error.message);
  log.error({ err: error }, 'a request failed');
  return new StatusError(500, 'InternalError', `the agent failed: ${messageOf(error)}`);
}

function splitTarget({ url = '' }: IncomingMessage): { path: string; query: URLSearchParams } {
  if (!url.startsWith('/')) throw badRequest('the request target must be a path');
  const [path = ''] = url.split('?', 1);
  return { path, query: new URLSearchParams(url.slice(path.length + 1)) };
}

async function serve(parts: ProxyParts, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const scope = new Scope();
  response.on('close', () => scope.abort('closed'));
  try {
    const caller = parts.callers.identify(request.headers.authorization);
    const method = request.method ?? 'GET';
    await route(parts, { request, response, method, caller, signal: scope.signal, ...splitTarget(request) });
  } catch (error) {
    // An answer that has begun cannot turn into an error, and must not pass for a whole one.
    if (response.headersSent || scope.signal.aborted || response.destroyed) response.destroy();
    else sendStatus(response, asStatus(error, parts.log));
  }
}

async function upgrade(parts: ProxyParts, request: IncomingMessage, client: Duplex): Promise<void> {
  try {
    splitTarget(request);
    await forwardUpgrade(parts.upstream, parts.callers.identify(request.headers.authorization), request, client);
  } catch (error) {
    refuseUpgrade(client, asStatus(error, parts.log));
  }
}

/** Serves until the result is disposed of. Without a credential, handshakes fail until one is presented. */
export async function startProxy(
  parts: ProxyParts,
  endpoint: Endpoint,
  credential: Credential | undefined,
  connectionsPerAddress = MAX_CONNECTIONS,
): Promise<Listener> {
  const { cert, key } = credential ?? {};
  const options = {
    ...NO_AUTHORITIES,
    cert,
    key,
    keepAliveTimeout: KEEP_ALIVE_MS,
    maxHeaderSize: MAX_HEADER_BYTES,
    requestTimeout: 0,
    headersTimeout: 30_000,
    handshakeTimeout: 30_000,
  };
  const server = createServer(options, (request, response) => void serve(parts, request, response));
  server.maxConnections = MAX_CONNECTIONS;
  limitPerAddress(server, connectionsPerAddress);
  const upgraded = new Set<Duplex>();
  server.on('upgrade', (request, client, early) => {
    upgraded.add(client);
    client.on('error', () => client.destroy()).on('close', () => upgraded.delete(client));
    client.unshift(early);
    void upgrade(parts, request, client);
  });
  await listen(server, endpoint, "the node's clients (listen.port)");
  return {
    present: (next) => server.setSecureContext({ ...NO_AUTHORITIES, cert: next.cert, key: next.key }),
    [Symbol.dispose](): void {
      server.close().closeAllConnections();
      for (const client of upgraded) client.destroy();
    },
  };
}
