// The embedded cloud's one HTTPS server: it matches routes and checks the operator's token, as API Gateway would.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { readBody, TooLargeError } from '../../lib/net/http.ts';
import { listen } from '../../lib/net/listen.ts';
import { isSameToken } from '../../lib/net/tokens.ts';
import type { Credential } from '../../lib/pki/certificates.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { LOOPBACK } from './config.ts';

/** Lambda's limit on a request, and on a reply. */
export const MAX_BODY_BYTES = 6 * 1024 * 1024;

export interface RouteRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface Answer {
  readonly statusCode: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | Buffer;
}

export interface Route {
  /** Or `ANY`. */
  readonly method: string;
  /** As API Gateway writes it: `{name}` matches one segment, and `{name+}` all that remain. */
  readonly path: string;
  readonly caller: 'operator' | 'anyone';
  answer(request: RouteRequest): Promise<Answer>;
}

export function answerWith(statusCode: number, message: string): Answer {
  return { statusCode, headers: { 'content-type': 'application/json' }, body: JSON.stringify({ message }) };
}

function matches(route: Route, method: string, path: string): boolean {
  const pattern = route.path.replace(/\{\w+\+\}/, '.+').replace(/\{\w+\}/g, '[^/]+');
  return (route.method === 'ANY' || route.method === method) && new RegExp(`^${pattern}$`).test(path);
}

export class HttpsServer implements AsyncDisposable {
  readonly #server: Server;
  #routes: readonly Route[] = [];
  #host = LOOPBACK;
  #port = 0;

  constructor(
    credential: Credential,
    private readonly token: string,
    private readonly log: Logger,
  ) {
    this.#server = createServer({ ...credential, noDelay: true }, (request, response) => {
      void this.#respond(request, response);
    });
  }

  get url(): string {
    return `https://${this.#host}:${this.#port}`;
  }

  async listen(port: number, routes: readonly Route[], host = LOOPBACK): Promise<void> {
    this.#host = host;
    this.#routes = routes;
    this.#port = await listen(this.#server, { host, port }, "the embedded cloud's API");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { statusCode, headers, body } = await this.#answer(request).catch((err: unknown) => {
      if (err instanceof InputError) return answerWith(err instanceof TooLargeError ? 413 : 400, err.message);
      this.log.error({ err }, 'could not answer a request');
      return answerWith(500, messageOf(err));
    });
    // A caller that is still sending hears the answer only if the rest of its body is read.
    request.resume();
    response.writeHead(statusCode, { ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
  }

  async #answer(request: IncomingMessage): Promise<Answer> {
    const { method = '', url: target = '', headers } = request;
    if (!target.startsWith('/')) return answerWith(400, 'The request must name a path.');
    const url = new URL(`${this.url}${target}`);
    const route = this.#routes.find((candidate) => matches(candidate, method, url.pathname));
    if (!route) return answerWith(404, `There is no route for ${method} ${url.pathname}.`);
    if (route.caller === 'operator' && !isSameToken(headers.authorization ?? '', `Bearer ${this.token}`)) {
      return answerWith(401, "This route needs the operator's bearer token, which is in the cloud's endpoint.json.");
    }
    const body = await readBody(request.iterator({ destroyOnReturn: false }), MAX_BODY_BYTES);
    return route.answer({ method, url, headers, body });
  }
}
