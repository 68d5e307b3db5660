// One request to the agent, and the ways of answering it.
import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { StatusError } from '../../lib/kube/status.ts';
import type { SourceName } from '../metrics/served.ts';
import type { Caller } from './caller.ts';

export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly caller: Caller;
  /** Aborts when the client has gone, or has been answered. */
  readonly signal: AbortSignal;
  /** Tells the metrics where the rest of the answer comes from. */
  readonly servedFrom?: (source: SourceName) => void;
}

// These describe one connection, or are set anew for the next.
const NOT_FORWARDED = new Set([
  'authorization',
  'connection',
  'expect',
  'host',
  'http2-settings',
  'keep-alive',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);

export function forwardable(headers: IncomingHttpHeaders | NodeJS.Dict<string[]>): OutgoingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers)
      .filter(([name]) => !NOT_FORWARDED.has(name))
      // A repeated header, such as Impersonate-Group, must stay repeated; HTTP/2 wants the others as plain strings.
      .map(([name, value]) => [name, Array.isArray(value) && value.length === 1 ? value[0] : value]),
  );
}

export function sendBody(response: ServerResponse, status: number, contentType: string, body: Buffer): void {
  response.writeHead(status, { 'content-type': contentType, 'content-length': body.length }).end(body);
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  sendBody(response, status, 'application/json', Buffer.from(`${JSON.stringify(value)}\n`));
}

export function sendStatus(response: ServerResponse, error: StatusError): void {
  const retryAfter = error.details?.retryAfterSeconds;
  if (typeof retryAfter === 'number') response.setHeader('retry-after', retryAfter);
  sendJson(response, error.code, error);
}

/** The API server gives a whole list no longer. A stalled client keeps alive the objects that it has yet to be sent. */
export const LONGEST_STALL_MS = 60_000;

/** Writes, and waits for a client that is reading slowly. It hangs up on one that has stopped. */
export async function writePieces(
  response: ServerResponse,
  pieces: readonly (string | Buffer)[],
  signal: AbortSignal,
): Promise<void> {
  // The pieces go out together, and without a copy that would be garbage a moment later.
  response.cork();
  const hasRoom = pieces.map((piece) => response.write(piece)).every(Boolean);
  response.uncork();
  if (hasRoom) return;
  const stall = setTimeout(() => response.destroy(), LONGEST_STALL_MS);
  await once(response, 'drain', { signal }).finally(() => clearTimeout(stall));
}
