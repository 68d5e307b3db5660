// The operator API as methods. It joins pages, and repeats a call that the API asks to have repeated.
import type { z } from 'zod';
import { type Query, withQuery } from '../kube/client.ts';
import { HttpOrigin, readBody } from '../net/http.ts';
import { httpErrorSchema } from '../protocol/enrolment.ts';
import { describeIssues, InputError, messageOf } from '../runtime/errors.ts';
import { jsonIn } from '../runtime/json.ts';
import { Backoff, Scope, sleep } from '../runtime/tasks.ts';
import { type NodeFate, pageSchema, type Removal, removalSchema } from './api.ts';
import {
  type ClusterRequest,
  type ClusterResult,
  type ClusterView,
  clusterResultSchema,
  clusterViewSchema,
} from './clusters.ts';
import {
  type PoolPatch,
  type PoolResult,
  type PoolSpec,
  type PoolView,
  poolResultSchema,
  poolViewSchema,
} from './pools.ts';
import { readStatusPages } from './status/pages.ts';
import type { FleetStatus, StatusScope } from './status.ts';
import { type NewToken, newTokenSchema, type TokenRequest, type TokenView, tokenViewSchema } from './tokens.ts';
import { type UsageHistory, type UsageQuery, usageHistorySchema, usagePath } from './usage.ts';

/** Longer than API Gateway waits, so that its own answer arrives first. */
const CALL_TIMEOUT_MS = 40_000;
const MAX_ANSWER_BYTES = 10 * 1024 * 1024;
const MAX_ATTEMPTS = 5;
const SLOW_SECONDS = 4;

export interface OperatorRequest {
  readonly method: string;
  readonly url: URL;
  readonly body?: Buffer;
}

/** Gives the headers that prove who is calling. */
export type Authorize = (request: OperatorRequest) => Promise<Record<string, string>>;

export interface PoolAddress {
  readonly cluster: string;
  readonly name: string;
}

/** Without a cluster, it means the whole fleet. */
export type ClusterFilter = { readonly cluster?: string };

export class OperatorError extends InputError {
  override readonly name = 'OperatorError';

  constructor(
    /** The HTTP status, if the API answered. */
    readonly status: number | undefined,
    message: string,
  ) {
    super(message);
  }
}

export const clusterPath = (cluster: string): string => `/v1/clusters/${encodeURIComponent(cluster)}`;
const poolPath = (cluster: string, pool: string): string => `${clusterPath(cluster)}/pools/${encodeURIComponent(pool)}`;

export class OperatorClient implements Disposable {
  readonly #base: string;
  readonly #origin: HttpOrigin;
  /** Told every few seconds of a call that is still under way. */
  onSlowCall?: (seconds: number) => void;

  constructor(
    { url, ca }: { readonly url: string; readonly ca?: string },
    private readonly authorize: Authorize,
  ) {
    this.#base = url.replace(/\/+$/, '');
    this.#origin = new HttpOrigin(new URL(url), { tls: { ca } });
  }

  static withToken(endpoint: { readonly url: string; readonly ca?: string; readonly token: string }): OperatorClient {
    return new OperatorClient(endpoint, async () => ({ authorization: `Bearer ${endpoint.token}` }));
  }

  status(scope: StatusScope = {}): Promise<FleetStatus> {
    return readStatusPages(scope, (query, schema) => this.call('GET', withQuery('/v1/status', query), schema));
  }

  usage(query: UsageQuery): Promise<UsageHistory> {
    return this.call('GET', usagePath(query), usageHistorySchema);
  }

  listClusters(): Promise<ClusterView[]> {
    return this.list('/v1/clusters', {}, clusterViewSchema);
  }

  putCluster(name: string, request: ClusterRequest): Promise<ClusterResult> {
    return this.call('PUT', clusterPath(name), clusterResultSchema, request);
  }

  removeCluster(name: string, { force }: { readonly force?: boolean } = {}): Promise<Removal> {
    return this.call('DELETE', withQuery(clusterPath(name), { force }), removalSchema);
  }

  listPools(filter: ClusterFilter = {}): Promise<PoolView[]> {
    return this.list('/v1/pools', filter, poolViewSchema);
  }

  /** Fails with status 409 if the pool exists. */
  createPool({ cluster, ...pool }: PoolAddress & PoolSpec): Promise<PoolResult> {
    return this.call('POST', `${clusterPath(cluster)}/pools`, poolResultSchema, pool);
  }

  /** Creates the pool, or replaces its labels and settings. */
  putPool({ cluster, name, ...spec }: PoolAddress & PoolSpec): Promise<PoolResult> {
    return this.call('PUT', poolPath(cluster, name), poolResultSchema, spec);
  }

  patchPool({ cluster, name, ...patch }: PoolAddress & PoolPatch): Promise<PoolResult> {
    return this.call('PATCH', poolPath(cluster, name), poolResultSchema, patch);
  }

  removePool({
    cluster,
    name,
    force,
    nodes,
  }: PoolAddress & { readonly force?: boolean; readonly nodes?: NodeFate }): Promise<Removal> {
    return this.call('DELETE', withQuery(poolPath(cluster, name), { force, nodes }), removalSchema);
  }

  createToken(request: { readonly cluster: string; readonly pool: string } & TokenRequest): Promise<NewToken> {
    const { cluster, pool, ...limits } = request;
    return this.call('POST', `${poolPath(cluster, pool)}/tokens`, newTokenSchema, limits);
  }

  listTokens(filter: ClusterFilter = {}): Promise<TokenView[]> {
    return this.list('/v1/tokens', filter, tokenViewSchema);
  }

  revokeToken(id: string): Promise<TokenView> {
    return this.call('DELETE', `/v1/tokens/${encodeURIComponent(id)}`, tokenViewSchema);
  }

  [Symbol.dispose](): void {
    this.#origin[Symbol.dispose]();
  }

  /** Every item of a paged route. */
  async list<T>(path: string, query: Query, item: z.ZodType<T>): Promise<T[]> {
    return (await this.#pages(path, query, pageSchema(item))).flatMap(({ items }) => items);
  }

  async #pages<P extends { readonly next?: string }>(path: string, query: Query, schema: z.ZodType<P>): Promise<P[]> {
    const pages: P[] = [];
    do {
      pages.push(await this.call('GET', withQuery(path, { ...query, after: pages.at(-1)?.next }), schema));
    } while (pages.at(-1)?.next);
    return pages;
  }

  /** One request. Routes that have no method here are called through this, from files of their own. */
  async call<T>(method: string, path: string, schema: z.ZodType<T>, json?: object): Promise<T> {
    const request = { method, url: new URL(this.#base + path), body: json && Buffer.from(JSON.stringify(json)) };
    const backoff = new Backoff(200, 3000);
    using calling = new Scope();
    void this.#tellWhileSlow(calling.signal);
    let { status, answer } = await this.#send(request);
    for (let attempt = 1; attempt < MAX_ATTEMPTS && (status === 429 || status === 503); attempt++) {
      await backoff.wait();
      ({ status, answer } = await this.#send(request));
    }
    if (status >= 300) throw new OperatorError(status, this.#explain(status, answer));
    const parsed = schema.safeParse(answer);
    if (parsed.success) return parsed.data;
    const fault = describeIssues(parsed.error);
    throw new OperatorError(status, `Cannot read the answer of ${this.#base} (${fault}). Use the fleet's own release.`);
  }

  async #tellWhileSlow(signal: AbortSignal): Promise<void> {
    for (let seconds = SLOW_SECONDS; this.onSlowCall; seconds += SLOW_SECONDS) {
      await sleep(SLOW_SECONDS * 1000, signal);
      if (signal.aborted) return;
      this.onSlowCall(seconds);
    }
  }

  async #send(request: OperatorRequest): Promise<{ status: number; answer: unknown }> {
    const { method, url, body } = request;
    const headers = { ...(await this.authorize(request)), ...(body && { 'content-type': 'application/json' }) };
    using scope = new Scope(undefined, CALL_TIMEOUT_MS);
    try {
      const path = url.pathname + url.search;
      const response = await this.#origin.send({ method, path, headers, body, signal: scope.signal });
      return { status: response.status, answer: jsonIn(await readBody(response.body, MAX_ANSWER_BYTES)) };
    } catch (error) {
      throw new OperatorError(undefined, `Cannot reach the operator API at ${this.#base}: ${messageOf(error)}.`);
    }
  }

  #explain(status: number, answer: unknown): string {
    const message = httpErrorSchema.safeParse(answer).data?.message;
    // Only the gateway answers with these, and it says no more than "Forbidden".
    if (status !== 401 && status !== 403) return message ?? `The operator API at ${this.#base} answered ${status}.`;
    return (
      `The operator API at ${this.#base} refused these credentials (${message ?? status}). ` +
      'On AWS, the caller needs execute-api:Invoke on it.'
    );
  }
}
