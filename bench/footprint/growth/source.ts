// Stands between a dev fleet's cloud and its API server, and tells the feed of more Services than two cores could
// have Kubernetes make. All else is passed on. The feed, the broker and the agents are the real ones.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { KubeClient } from '../../../lib/kube/client.ts';
import { collectionPath, ENDPOINT_SLICES, SERVICES } from '../../../lib/kube/resources.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import { monotonicNow, Notifier, Scope } from '../../../lib/runtime/tasks.ts';
import { LOOPBACK } from '../../../local/cluster/ports.ts';
import type { DevFleet } from '../../../local/fleet/dev-fleet.ts';
import { CLUSTER_NAME } from '../../../local/fleet/shape.ts';
import { USER_AGENT } from '../../fleet/pool.ts';
import { serviceOf, sliceOf } from './objects.ts';

/** Above any version that the real API server reaches. */
const FIRST_VERSION = 1_000_000_000;
const MAKERS = new Map([
  [collectionPath(SERVICES), serviceOf],
  [collectionPath(ENDPOINT_SLICES), sliceOf],
]);

type Maker = typeof serviceOf;

interface Happening {
  readonly type: 'ADDED' | 'MODIFIED';
  readonly make: Maker;
  readonly number: number;
}

export class Source implements Disposable {
  /** When each event happened, by its version. */
  readonly happenedAt = new Map<string, number>();
  #services = 0;
  #changes = 0;
  readonly #log: Happening[] = [];
  readonly #changed = new Notifier();

  private constructor(
    private readonly server: Server,
    private readonly admin: KubeClient,
  ) {}

  /** Tells the fleet's cloud that this is where its cluster is. */
  static async insertInto(fleet: DevFleet): Promise<Source> {
    const authority = await createAuthority('simulated Services');
    const server = createServer(await issue(authority, { commonName: 'api', hosts: [LOOPBACK] }));
    const source = new Source(server, KubeClient.connect(fleet.admin, USER_AGENT));
    server.on('request', (request, response) => source.#serve(request, response).catch(() => response.destroy()));
    try {
      const port = await listen(server, { host: LOOPBACK, port: 0 }, 'the simulated Services');
      const connection = { server: `https://${LOOPBACK}:${port}`, ca: authority.cert, token: 'none' };
      const [cluster] = await fleet.operator.listClusters();
      await fleet.operator.putCluster(CLUSTER_NAME, { connection, kubeSystemUid: cluster?.kubeSystemUid });
      // A shift that is under way would keep its connection.
      await fleet.stopCloud();
      await fleet.startCloud();
      return source;
    } catch (error) {
      source[Symbol.dispose]();
      throw error;
    }
  }

  get services(): number {
    return this.#services;
  }

  /** Of the latest event, which is always a slice's. */
  get version(): string {
    return `${FIRST_VERSION + this.#log.length}`;
  }

  addService(): void {
    const number = this.#services++;
    this.#happen({ type: 'ADDED', make: serviceOf, number });
    this.#happen({ type: 'ADDED', make: sliceOf, number });
  }

  /** Each slice has its turn. */
  changeSlice(): void {
    this.#happen({ type: 'MODIFIED', make: sliceOf, number: this.#changes++ % this.#services });
  }

  [Symbol.dispose](): void {
    this.server.close().closeAllConnections();
    this.admin[Symbol.dispose]();
  }

  #happen(happening: Happening): void {
    this.#log.push(happening);
    this.happenedAt.set(this.version, monotonicNow());
    this.#changed.notify();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams: query } = new URL(request.url ?? '/', 'https://api');
    const make = MAKERS.get(pathname);
    using scope = new Scope(undefined, Number(query.get('timeoutSeconds')) * 1000 || undefined);
    response.on('close', () => scope.abort());
    if (!make) return await this.#passOn(request, response, scope.signal);
    response.setHeader('content-type', 'application/json');
    if (query.has('watch')) {
      response.flushHeaders();
      await pipeline(this.#events(make, Number(query.get('resourceVersion')), scope.signal), response);
    } else {
      // The feed goes on from its checkpoint, so it asks for a list only to learn its version.
      response.statusCode = query.get('limit') === '1' ? 200 : 501;
      response.end(JSON.stringify({ metadata: { resourceVersion: this.version }, items: [] }));
    }
  }

  async *#events(wanted: Maker, after: number, signal: AbortSignal): AsyncGenerator<string> {
    for (let next = Math.max(0, after - FIRST_VERSION); !signal.aborted; ) {
      const happening = this.#log[next];
      if (!happening) {
        await this.#changed.next(signal);
        continue;
      }
      const { type, make, number } = happening;
      next++;
      if (make === wanted) yield `${JSON.stringify({ type, object: make(number, FIRST_VERSION + next) })}\n`;
    }
  }

  async #passOn(request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    const { method = 'GET', url: path = '/' } = request;
    const { authorization: _, host: __, ...headers } = request.headers;
    const answer = await this.admin.transport({ method, path, headers, body: await buffer(request), signal });
    response.writeHead(answer.status, answer.headers).flushHeaders();
    await pipeline(answer.body, response);
  }
}
