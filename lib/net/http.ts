// HTTP/1.1 requests with streamed bodies, over connections from a `Dial`.
import { Agent, type ClientRequestArgs, type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from 'node:http';
import { Socket } from 'node:net';
import { type Duplex, Readable } from 'node:stream';
import { type ConnectionOptions, createSecureContext, type SecureContext } from 'node:tls';
import { InputError } from '../runtime/errors.ts';
import { Scope } from '../runtime/tasks.ts';
import { type Dial, dialDirectly, dialTls, endpointOf } from './dial.ts';

export interface HttpRequest {
  readonly method: string;
  /** With its query. */
  readonly path: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: Buffer | Readable;
  /** Ends the request, and the response's body if that is still arriving. */
  readonly signal: AbortSignal;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readable;
}

/** Sends a request to one origin. It resolves when the response's headers have arrived. */
export type Transport = (request: HttpRequest) => Promise<HttpResponse>;

export interface OriginOptions {
  readonly tls?: ConnectionOptions;
  readonly dial?: Dial;
  /** How long an unused connection is kept. It must be less than the server keeps it. @default 4000 */
  readonly idleMs?: number;
}

const CONNECT_TIMEOUT_MS = 20_000;

/** One origin, and the kept-alive connections to it. */
export class HttpOrigin extends Agent implements Disposable {
  readonly #lifetime = new Scope();
  /** Made once: reading certificates and keys costs as much as a handshake. */
  #secureContext: SecureContext | undefined;

  constructor(
    private readonly url: URL,
    private readonly origin: OriginOptions = {},
  ) {
    // Idle connections are dropped before a server would, so that none is reused just as it closes.
    super({ keepAlive: true, maxFreeSockets: 16, timeout: origin.idleMs ?? 4_000 });
  }

  override createConnection(_: ClientRequestArgs, done?: (error: Error | null, socket: Duplex) => void): undefined {
    this.#open().then(
      (socket) => done?.(null, socket),
      // Node's typings ask for a socket even with an error; Node itself ignores it.
      (error: Error) => done?.(error, new Socket()),
    );
  }

  async #open(): Promise<Socket> {
    const { dial = dialDirectly, tls = {} } = this.origin;
    const endpoint = endpointOf(this.url);
    using opening = new Scope(this.#lifetime.signal, CONNECT_TIMEOUT_MS);
    if (this.url.protocol === 'http:') return await dial(endpoint, opening.signal);
    this.#secureContext ??= createSecureContext(tls);
    return await dialTls(dial, endpoint, { secureContext: this.#secureContext, ...tls }, opening.signal);
  }

  readonly send: Transport = ({ method, path, headers, body, signal }) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const outgoing = request({ agent: this, method, path, headers: { host: this.url.host, ...headers } });
      let complete = (): boolean => false;
      const abort = (): void => {
        reject(signal.reason);
        // Destroying a finished request would take its connection from whoever uses that next.
        if (!complete()) outgoing.destroy(signal.reason instanceof Error ? signal.reason : undefined);
      };
      signal.addEventListener('abort', abort);
      outgoing.on('close', () => signal.removeEventListener('abort', abort)).on('error', reject);
      outgoing.on('response', (response) => {
        complete = () => response.readableEnded;
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response });
      });
      if (body instanceof Readable) body.on('error', (error) => outgoing.destroy(error)).pipe(outgoing);
      else outgoing.end(body);
    });

  [Symbol.dispose](): void {
    this.#lifetime.abort();
    this.destroy();
  }
}

export class TooLargeError extends InputError {
  override readonly name = 'TooLargeError';
}

export async function readBody(body: AsyncIterable<Buffer>, limitBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > limitBytes) throw new TooLargeError(`the body is larger than the limit of ${limitBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}
