// The network's functions and the operator API over real stores, with API servers that only list Nodes.
import { createHash } from 'node:crypto';
import { createServer, type Server } from 'node:https';
import { networkMapHandler } from '../../../functions/network/map-handler.ts';
import { networkReportHandler } from '../../../functions/network/report-handler.ts';
import { networksDue } from '../../../functions/network/turns.ts';
import type { Handler } from '../../../functions/platform/invocation.ts';
import { updateItem } from '../../../functions/platform/table.ts';
import { STATES } from '../../../functions/pools/items.ts';
import { type Cluster, poolKey } from '../../../functions/registry/items.ts';
import { wiring } from '../../../functions/wiring.ts';
import { listen } from '../../../lib/net/listen.ts';
import type { OperatorClient } from '../../../lib/operator/client.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import { encodeMessage, type Received } from '../../../lib/protocol/envelope.ts';
import type { CloudMessage } from '../../../lib/protocol/messages.ts';
import type { NodeState } from '../../../lib/protocol/names.ts';
import type { NetworkMap } from '../../../lib/protocol/network/map.ts';
import { openMap, unpackMap } from '../../../lib/protocol/network/sealed-map.ts';
import { type NetworkPatch, patchedNetwork } from '../../../lib/protocol/network/settings.ts';
import { type TestPlatform, testInvocation } from '../../support/platform.ts';
import { TestRegistry } from '../operator/test-registry.ts';
import { registerCluster, TestPool } from '../pools/test-pool.ts';

const credential = (async () => {
  const authority = await createAuthority('mock');
  return { ca: authority.cert, served: await issue(authority, { commonName: 'api', hosts: ['127.0.0.1'] }) };
})();

export const keyOf = (seed: string): string => createHash('sha256').update(seed).digest('base64');

export interface TestCluster {
  readonly item: Cluster;
  /** Each Node's podCIDRs. */
  readonly nodes: Map<string, string[]>;
  /** By Node. */
  readonly externalIps: Map<string, string>;
  isDown: boolean;
}

export class TestNetwork implements AsyncDisposable {
  readonly platform: TestPlatform;
  readonly operator: OperatorClient;
  readonly #servers: Server[] = [];
  readonly #draw: Handler;
  readonly #answer: Handler;
  #lastId = 0;

  private constructor(private readonly registry: TestRegistry) {
    this.platform = registry.platform;
    this.operator = registry.operator;
    this.#draw = networkMapHandler(this.platform);
    this.#answer = networkReportHandler(this.platform);
  }

  static async start(): Promise<TestNetwork> {
    return new TestNetwork(await TestRegistry.start());
  }

  async addCluster(name: string): Promise<TestCluster> {
    const { ca, served } = await credential;
    const server = createServer(served, ({ url }, response) => {
      const items = [...cluster.nodes].map(([node, podCIDRs]) => {
        const address = cluster.externalIps.get(node);
        const addresses = address ? [{ type: 'ExternalIP', address }] : [];
        return { metadata: { name: node }, spec: { podCIDRs }, status: { addresses } };
      });
      const status = cluster.isDown ? 500 : url?.startsWith('/api/v1/nodes?') ? 200 : 404;
      response.writeHead(status).end(JSON.stringify({ metadata: {}, items }));
    });
    this.#servers.push(server);
    const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a mock API server');
    const item = await registerCluster(this.platform, { server: `https://127.0.0.1:${port}`, ca }, { name });
    const cluster: TestCluster = { item, nodes: new Map(), externalIps: new Map(), isDown: false };
    return cluster;
  }

  /** With the network on, and a report from each node. `pods` gives each node its range. */
  async addPool(
    cluster: TestCluster,
    name: string,
    pods: Readonly<Record<string, string>>,
    settings: NetworkPatch = {},
  ): Promise<TestPool> {
    const network = patchedNetwork(undefined, { enabled: true, ...settings });
    const pool = await TestPool.register(this.platform, cluster.item, name, Object.keys(pods), { network });
    for (const [node, range] of Object.entries(pods)) {
      cluster.nodes.set(node, [range]);
      await this.report(pool, node);
    }
    return pool;
  }

  async ask(
    pool: TestPool,
    node: string,
    message: object & { type: string },
  ): Promise<Received<CloudMessage> | undefined> {
    const id = ++this.#lastId + 1_000_000;
    await this.#answer(pool.event(node, encodeMessage({ ...message, id }), 'network'), testInvocation());
    return pool.inbox(node).findLast((answer) => 're' in answer && answer.re === id);
  }

  report(pool: TestPool, node: string, fields: object = {}): Promise<Received<CloudMessage> | undefined> {
    const endpoint = { key: keyOf(`${pool.cluster.name}/${node}`), port: 51871 };
    return this.ask(pool, node, { type: 'report', report: { endpoint, role: 'worker', problems: [], ...fields } });
  }

  async sealedMapOf(pool: TestPool, node: string): Promise<Buffer> {
    const answer = await this.ask(pool, node, { type: 'fetch' });
    if (answer?.type !== 'map') throw new Error(`${node} was answered with ${answer?.type}`);
    const key = answer.link && this.platform.blobs.keyGrantedBy(new URL(answer.link.url).searchParams);
    return unpackMap((key && (await this.platform.blobs.get(key))) || answer.body);
  }

  async mapOf(pool: TestPool, node: string): Promise<NetworkMap> {
    const owner = { cluster: pool.cluster.name, pool: pool.name };
    return openMap(await this.sealedMapOf(pool, node), pool.clusterKey, owner).map;
  }

  /** As the cloud would conclude it, that long ago. */
  async judge(pool: TestPool, states: Readonly<Record<string, NodeState>>, agoMs: number): Promise<void> {
    const nodes = Object.entries(states).map(([name, state]) => ({ name, state, since: this.platform.now() - agoMs }));
    const key = poolKey(pool.cluster.name, pool.name);
    await updateItem(this.platform.table, STATES, key, () => ({ current: { epoch: 1, nodes } }));
  }

  /** Delivers the events that the wiring table gives to `networkMap`, each once. */
  async deliver(): Promise<void> {
    const types: readonly string[] = wiring.networkMap.triggers.flatMap((trigger) => trigger.types);
    const events = this.platform.sentEvents.splice(0).filter(({ type }) => types.includes(type));
    for (const json of new Set(events.map((event) => JSON.stringify(event)))) await this.handle(JSON.parse(json));
  }

  /** As if every event had been lost, and the schedule came round. */
  async sweep(): Promise<void> {
    this.platform.sentEvents.length = 0;
    for (const event of await networksDue(this.platform.table)) await this.handle(event);
  }

  async handle(event: object): Promise<void> {
    await this.#draw(event, testInvocation(300_000));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const server of this.#servers) server.close().closeAllConnections();
    await this.registry[Symbol.asyncDispose]();
  }
}
