// Stands in for the API servers of more nodes than one machine could hold. Every Node is Ready and every Lease fresh,
// and each cluster has one EndpointSlice, which changes when it is told to.
import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { KubeConnection } from '../../lib/kube/client.ts';
import { listen } from '../../lib/net/listen.ts';
import { createAuthority, issue } from '../../lib/pki/certificates.ts';
import { OPENYURT_POOL_LABEL, POOL_LABEL } from '../../lib/protocol/names.ts';
import type { PoolShape } from './seed.ts';

const ENDPOINTS = 20;
const ROUTE = /^\/([^/]+)\/.*\/(nodes|leases|services|endpointslices)(?:\/([^/]+))?$/;

function nodeOf(name: string, pool: string): object {
  const labels = { [POOL_LABEL]: pool, [OPENYURT_POOL_LABEL]: pool };
  return {
    metadata: { name, resourceVersion: '1', labels },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

function leaseOf(name: string): object {
  const managedFields = [{ manager: 'kubelet', time: new Date().toISOString() }];
  return { metadata: { name, managedFields }, spec: { leaseDurationSeconds: 40 } };
}

function endpointOf(number: number): object {
  const targetRef = { kind: 'Pod', namespace: 'default', name: `app-${number}`, uid: randomUUID() };
  return { addresses: [`10.1.${(number >> 8) & 255}.${number & 255}`], conditions: { ready: true }, targetRef };
}

export class ApiServers implements Disposable {
  /** By cluster, each node's pool. */
  readonly #nodes = new Map<string, Map<string, string>>();
  readonly #watches = new Set<ServerResponse>();
  readonly #uid = randomUUID();
  #endpoints = Array.from({ length: ENDPOINTS }, (_, index) => endpointOf(index));
  #version = ENDPOINTS;
  #port = 0;

  private constructor(
    private readonly server: Server,
    private readonly ca: string,
  ) {}

  static async start(shapes: readonly PoolShape[]): Promise<ApiServers> {
    const authority = await createAuthority('simulated clusters');
    const server = createServer(await issue(authority, { commonName: 'api', hosts: ['127.0.0.1'] }));
    const servers = new ApiServers(server, authority.cert);
    for (const { cluster, pool, nodes } of shapes) {
      const known = servers.#nodes.get(cluster) ?? new Map<string, string>();
      for (const node of nodes) known.set(node, pool);
      servers.#nodes.set(cluster, known);
    }
    server.on('request', ({ url = '' }, response) => servers.#serve(new URL(url, 'https://api'), response));
    servers.#port = await listen(server, { host: '127.0.0.1', port: 0 }, 'the simulated API servers');
    return servers;
  }

  get connections(): [cluster: string, connection: KubeConnection][] {
    const server = `https://127.0.0.1:${this.#port}`;
    return [...this.#nodes.keys()].map((name) => [name, { server: `${server}/${name}`, ca: this.ca, token: 'none' }]);
  }

  /** Replaces one pod, in every cluster. */
  change(): void {
    this.#endpoints = [...this.#endpoints.slice(1), endpointOf(++this.#version)];
    for (const watch of this.#watches) this.#sendSlice(watch);
  }

  [Symbol.dispose](): void {
    this.server.close().closeAllConnections();
  }

  get #slice(): object {
    const metadata = { name: 'app', namespace: 'default', uid: this.#uid, resourceVersion: `${this.#version}` };
    return { kind: 'EndpointSlice', apiVersion: 'discovery.k8s.io/v1', metadata, endpoints: this.#endpoints };
  }

  #sendSlice(watch: ServerResponse): void {
    watch.write(`${JSON.stringify({ type: 'MODIFIED', object: this.#slice })}\n`);
  }

  #serve({ pathname, searchParams: query }: URL, response: ServerResponse): void {
    const [, cluster = '', plural = '', name] = ROUTE.exec(pathname) ?? [];
    const nodes = this.#nodes.get(cluster);
    response.setHeader('content-type', 'application/json');
    if (!nodes) response.writeHead(404).end();
    else if (query.has('watch')) this.#watch(plural === 'endpointslices', query, response);
    else response.end(JSON.stringify(this.#read(nodes, plural, name, query)));
  }

  #read(nodes: ReadonlyMap<string, string>, plural: string, name: string | undefined, query: URLSearchParams): object {
    const metadata = { resourceVersion: `${this.#version}` };
    if (plural !== 'nodes' && plural !== 'leases')
      return { metadata, items: plural === 'services' ? [] : [this.#slice] };
    const make = (node: string): object => (plural === 'nodes' ? nodeOf(node, nodes.get(node) ?? '') : leaseOf(node));
    if (name) return make(name);
    const from = Number(query.get('continue'));
    const to = from + (Number(query.get('limit')) || nodes.size);
    const items = [...nodes.keys()].slice(from, to).map(make);
    return { metadata: { ...metadata, continue: to < nodes.size ? `${to}` : undefined }, items };
  }

  #watch(isOfSlices: boolean, query: URLSearchParams, response: ServerResponse): void {
    response.flushHeaders();
    if (isOfSlices) this.#watches.add(response);
    if (isOfSlices && Number(query.get('resourceVersion')) < this.#version) this.#sendSlice(response);
    const end = (): void => {
      clearTimeout(timer);
      this.#watches.delete(response);
      response.end();
    };
    const timer = setTimeout(end, Number(query.get('timeoutSeconds')) * 1000);
    response.on('close', end);
  }
}
