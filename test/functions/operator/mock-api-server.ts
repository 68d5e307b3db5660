// As much of an API server as the registry uses: discovery, access reviews and Nodes.
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConnection } from '../../../lib/kube/client.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';

function served(name: string, kind: string, verbs = ['list', 'watch']): object {
  return { name, singularName: kind.toLowerCase(), kind, namespaced: true, verbs };
}

const DISCOVERY: Readonly<Record<string, object>> = {
  '/api/v1': {
    resources: [
      served('configmaps', 'ConfigMap'),
      served('secrets', 'Secret'),
      served('bindings', 'Binding', ['create']),
    ],
  },
  '/apis/example.com': { preferredVersion: { version: 'v2' }, versions: [{ version: 'v2' }, { version: 'v1' }] },
  '/apis/example.com/v2': { resources: [] },
  '/apis/example.com/v1': { resources: [served('widgets', 'Widget')] },
};

export interface MockApiServer extends Disposable {
  /** It accepts every token that starts with `good`. */
  readonly connection: KubeConnection;
  /** Entries such as `patch nodes`. */
  readonly denied: Set<string>;
  /** The annotations of each Node. Every Node has the pool label, whatever is patched. */
  readonly nodes: Map<string, Record<string, string>>;
  readonly patchedNodes: Set<string>;
}

export async function startMockApiServer(): Promise<MockApiServer> {
  const denied = new Set<string>();
  const nodes = new Map<string, Record<string, string>>();
  const patchedNodes = new Set<string>();
  async function answer(request: IncomingMessage): Promise<[number, object]> {
    const [body, path = ''] = [await text(request), request.url];
    if (!request.headers.authorization?.startsWith('Bearer good')) return [401, {}];
    if (path.endsWith('/selfsubjectaccessreviews')) {
      const { verb, resource } = JSON.parse(body).spec.resourceAttributes;
      return [201, { status: { allowed: !denied.has(`${verb} ${resource}`) } }];
    }
    const [, name] = path.split('/api/v1/nodes/');
    if (name && request.method === 'PATCH') patchedNodes.add(name);
    const [labels, annotations] = [{ 'rockpool.dev/pool': 'shop' }, name && nodes.get(name)];
    if (annotations) return [200, { metadata: { name, resourceVersion: '1', labels, annotations } }];
    return DISCOVERY[path] ? [200, DISCOVERY[path]] : [404, {}];
  }
  const authority = await createAuthority('mock');
  const credential = await issue(authority, { commonName: 'api', hosts: ['127.0.0.1'] });
  const server = createServer(credential, async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status).end(JSON.stringify(body));
  });
  const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a mock API server');
  return {
    connection: { server: `https://127.0.0.1:${port}`, ca: authority.cert, token: 'good-token' },
    denied,
    nodes,
    patchedNodes,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
