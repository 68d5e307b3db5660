// A Kubernetes client that sends and receives plain JSON, so that no field is ever dropped on the way.
import { z } from 'zod';
import type { Dial } from '../net/dial.ts';
import { HttpOrigin, type HttpResponse, readBody, type Transport } from '../net/http.ts';
import { Scope } from '../runtime/tasks.ts';
import { hasStatus, StatusError } from './status.ts';

/** How to reach an API server, and as whom. Certificates and keys are PEM. */
export const kubeConnectionSchema = z.object({
  server: z.url({ protocol: /^https$/ }),
  ca: z.string().optional(),
  serverName: z.string().optional(),
  token: z.string().optional(),
  cert: z.string().optional(),
  key: z.string().optional(),
});
export type KubeConnection = Readonly<z.infer<typeof kubeConnectionSchema>>;

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export interface CallOptions {
  readonly query?: Query;
  readonly signal?: AbortSignal;
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;

const CALL_TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The part of a server's URL that goes before every API path, as with clusters behind Rancher. */
function pathPrefixOf(connection: KubeConnection): string {
  return new URL(connection.server).pathname.replace(/\/$/, '');
}

/** Throws the `Status` of a response that is not a success. */
export async function requireSuccess(response: HttpResponse): Promise<HttpResponse> {
  if (response.status >= 200 && response.status < 300) return response;
  throw StatusError.fromBody(response.status, await readBody(response.body, MAX_ANSWER_BYTES));
}

/** Failures are `StatusError`s when the API server answered, and the transport's own errors when it did not. */
export class KubeClient implements Disposable {
  constructor(
    readonly transport: Transport,
    private readonly owned?: Disposable,
  ) {}

  /** The user agent also names the field manager of whatever this client writes. */
  static connect(connection: KubeConnection, userAgent: string, dial?: Dial, idleMs?: number): KubeClient {
    const { ca, cert, key, serverName: servername, token } = connection;
    const origin = new HttpOrigin(new URL(connection.server), { dial, idleMs, tls: { ca, cert, key, servername } });
    const always = { 'user-agent': userAgent, ...(token && { authorization: `Bearer ${token}` }) };
    const prefix = pathPrefixOf(connection);
    return new KubeClient(
      (request) => origin.send({ ...request, path: prefix + request.path, headers: { ...always, ...request.headers } }),
      origin,
    );
  }

  /** The same connections, with these headers above any others. Disposing of it closes nothing. */
  withHeaders(headers: Readonly<Record<string, string>>): KubeClient {
    return new KubeClient((request) => this.transport({ ...request, headers: { ...request.headers, ...headers } }));
  }

  async get<T>(path: string, schema: z.ZodType<T>, options?: CallOptions): Promise<T> {
    return schema.parse(await this.#call('GET', path, options));
  }

  /** Like `get`, but gives undefined for an object that does not exist. */
  find<T>(path: string, schema: z.ZodType<T>, options?: CallOptions): Promise<T | undefined> {
    return this.get(path, schema, options).catch(ignoreNotFound);
  }

  /** Every item of a collection, read a page at a time. */
  async list<T>(path: string, item: z.ZodType<T>, options: CallOptions = {}): Promise<T[]> {
    const pageSchema = z.object({ metadata: z.object({ continue: z.string().optional() }), items: z.array(item) });
    const items: T[] = [];
    let next: string | undefined;
    do {
      const query = { limit: 500, ...options.query, continue: next };
      const page = await this.get(path, pageSchema, { ...options, query });
      items.push(...page.items);
      next = page.metadata.continue;
    } while (next);
    return items;
  }

  create(path: string, object: unknown, options?: CallOptions): Promise<unknown> {
    return this.#call('POST', path, options, object);
  }

  patch(path: string, type: keyof typeof PATCH_TYPES, patch: unknown, options?: CallOptions): Promise<unknown> {
    return this.#call('PATCH', path, options, patch, PATCH_TYPES[type]);
  }

  /** Deleting what is already gone succeeds. */
  async delete(path: string, options?: CallOptions): Promise<void> {
    await this.#call('DELETE', path, options).catch(ignoreNotFound);
  }

  [Symbol.dispose](): void {
    this.owned?.[Symbol.dispose]();
  }

  async #call(
    method: string,
    path: string,
    { query, signal }: CallOptions = {},
    body?: unknown,
    contentType = 'application/json',
  ): Promise<unknown> {
    using scope = new Scope(signal, CALL_TIMEOUT_MS);
    const response = await this.transport({
      method,
      path: withQuery(path, query),
      headers: { accept: 'application/json', ...(body !== undefined && { 'content-type': contentType }) },
      body: body === undefined ? undefined : Buffer.from(JSON.stringify(body)),
      signal: scope.signal,
    });
    await requireSuccess(response);
    return JSON.parse((await readBody(response.body, MAX_ANSWER_BYTES)).toString());
  }
}

export function ignoreNotFound(error: unknown): undefined {
  if (hasStatus(error, 404)) return undefined;
  throw error;
}
