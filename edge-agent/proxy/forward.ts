// Passes a request to the API server as it is, and streams the answer back.
import { request as httpRequest, type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { StatusError } from '../../lib/kube/status.ts';
import { readBody, type Transport } from '../../lib/net/http.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Caller } from './caller.ts';
import { type Exchange, forwardable } from './exchange.ts';
import { UnreachableError, type Upstream } from './upstream.ts';

/** A body up to this size is held, so that it can be sent again if the server turns the request away unread. */
const HELD_BODY_BYTES = 64 * 1024;
const KEEP_ALIVE_MS = 30_000;

async function bodyOf(request: IncomingMessage): Promise<Buffer | Readable | undefined> {
  const length = Number(request.headers['content-length'] ?? 0);
  if (request.headers['transfer-encoding'] || length > HELD_BODY_BYTES) return request;
  return length > 0 ? readBody(request, length) : undefined;
}

export async function forward(send: Transport, exchange: Exchange): Promise<void> {
  const { request, response, method, signal } = exchange;
  const headers = forwardable(request.headersDistinct);
  const answer = await send({ method, path: request.url ?? '/', headers, body: await bodyOf(request), signal });
  response.writeHead(answer.status, forwardable(answer.headers));
  // A watch's client waits for the headers, and its first event may be a long way off. An answer that is already here
  // whole goes out with them, in one write.
  response.cork();
  response.flushHeaders();
  setImmediate(() => response.writableEnded || response.uncork());
  await pipeline(answer.body, response);
}

/** `otherwise` answers if the API server does not. */
export async function forwardOrElse(
  send: Transport,
  exchange: Exchange,
  otherwise: (outage: UnreachableError) => Promise<void>,
): Promise<void> {
  try {
    await forward(send, exchange);
  } catch (error) {
    if (!(error instanceof UnreachableError) || exchange.response.headersSent) throw error;
    await otherwise(error);
  }
}

function head({ statusCode, statusMessage, rawHeaders }: IncomingMessage, keep: (name: string) => boolean): string {
  const lines = rawHeaders.flatMap((name, at) =>
    at % 2 === 0 && keep(name) ? [`${name}: ${rawHeaders[at + 1]}\r\n`] : [],
  );
  return `HTTP/1.1 ${statusCode} ${statusMessage}\r\n${lines.join('')}`;
}

export function refuseUpgrade(client: Duplex, error: StatusError): void {
  const body = JSON.stringify(error);
  const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
  client.end(`HTTP/1.1 ${error.code} ${STATUS_CODES[error.code]}\r\n${headers}\r\n\r\n${body}`);
}

/** For exec, attach and port-forward, over SPDY or WebSocket: once the API server agrees, bytes flow both ways. */
export async function forwardUpgrade(
  upstream: Upstream,
  caller: Caller,
  request: IncomingMessage,
  client: Duplex,
): Promise<void> {
  const { server, authorization } = await upstream.dedicatedSocket(caller);
  server.setKeepAlive(true, KEEP_ALIVE_MS);
  client.on('close', () => server.destroy());
  if (client.destroyed) server.destroy();
  const outgoing = httpRequest({
    createConnection: () => server,
    method: request.method,
    path: upstream.pathOf(request.url ?? '/'),
    headers: {
      ...forwardable(request.headersDistinct),
      ...authorization,
      host: upstream.url.host,
      connection: 'Upgrade',
      upgrade: request.headers.upgrade,
    },
  });
  const close = (): void => void client.destroy();
  await new Promise<void>((resolve, reject) => {
    outgoing.on('error', (error) => reject(new UnreachableError(messageOf(error))));
    outgoing.on('upgrade', (answer, _socket, early) => {
      client.write(`${head(answer, () => true)}\r\n`, 'latin1');
      server.unshift(early);
      pipeline(server, client).catch(close);
      pipeline(client, server).catch(close);
      resolve();
    });
    outgoing.on('response', (answer) => {
      // The body arrives here without its chunk framing, so the closing of the connection marks its end.
      client.write(
        `${head(answer, (name) => !/^(transfer-encoding|connection)$/i.test(name))}connection: close\r\n\r\n`,
        'latin1',
      );
      pipeline(answer, client).then(close, close);
      resolve();
    });
    outgoing.end();
  });
}
