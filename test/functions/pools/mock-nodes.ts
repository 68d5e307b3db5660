// As much of an API server as the pool functions read: Nodes and their Leases, on the test's own clock.
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { KubeConnection } from '../../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../../lib/kube/resources.ts';
import { listen } from '../../../lib/net/listen.ts';
import type { PoolSettings } from '../../../lib/protocol/roster.ts';
import { MOCK_AUTHORITY, MOCK_CREDENTIAL } from '../../support/loopback-tls.ts';
import { createTestPlatform, type TestPlatform } from '../../support/platform.ts';
import { registerCluster, TestPool } from './test-pool.ts';

export class MockNodes {
  /** Each as its method and path. */
  readonly requests: string[] = [];
  /** When a kubelet last renewed its Lease. Those that are not here have just done so. */
  readonly silentSince = new Map<string, number>();
  down = false;
  /** The node whose requests fail. */
  failsFor: string | undefined;

  constructor(
    private readonly names: readonly string[],
    private readonly now: () => number,
  ) {}

  /** The nodes whose Leases were patched, once for each patch. */
  get renewed(): string[] {
    return this.requests.flatMap((request) => request.split(`PATCH ${NODE_LEASES_PATH}/`).slice(1)).sort();
  }

  /** It stops when the test ends. */
  async serve(): Promise<KubeConnection> {
    const server = createServer(MOCK_CREDENTIAL, async (request, response) => {
      await text(request);
      const body = this.#answer(request);
      const fails = this.down || (this.failsFor && request.url?.endsWith(`/${this.failsFor}`));
      response.writeHead(fails ? 503 : body ? 200 : 404).end(JSON.stringify(body));
    });
    const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a mock API server');
    onTestFinished(() => server.close().closeAllConnections());
    return { server: `https://127.0.0.1:${port}`, ca: MOCK_AUTHORITY.cert };
  }

  #answer({ method, url = '' }: IncomingMessage): object | undefined {
    const [path = ''] = url.split('?');
    this.requests.push(`${method} ${path}`);
    const collection = path.startsWith(NODES_PATH) ? NODES_PATH : NODE_LEASES_PATH;
    const [, wanted] = path.slice(collection.length).split('/');
    const items = this.names.map((name) => {
      const time = new Date(this.silentSince.get(name) ?? this.now()).toISOString();
      return { metadata: { name, resourceVersion: '1', managedFields: [{ manager: 'kubelet', time }] } };
    });
    return wanted ? items.find(({ metadata }) => metadata.name === wanted) : { metadata: {}, items };
  }
}

export interface MockedPool {
  readonly platform: TestPlatform;
  readonly api: MockNodes;
  readonly pool: TestPool;
}

/** A pool named `leeds`, which lasts until the test ends. */
export async function startMockedPool(
  nodes = ['a', 'b', 'c'],
  settings: Partial<PoolSettings> = {},
): Promise<MockedPool> {
  const platform = await createTestPlatform();
  onTestFinished(() => platform[Symbol.asyncDispose]());
  // Or a slow machine would age reports and end leases, as only the test may.
  platform.clock.stoppedAt = Date.now();
  const api = new MockNodes(nodes, platform.now);
  const cluster = await registerCluster(platform, await api.serve());
  return { platform, api, pool: await TestPool.register(platform, cluster, 'leeds', nodes, settings) };
}
