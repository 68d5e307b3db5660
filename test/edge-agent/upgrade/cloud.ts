// A cloud for one pool: it signs real orders and releases, and serves the releases over HTTP, as S3 does.
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Received } from '../../../lib/protocol/envelope.ts';
import type { CloudMessage } from '../../../lib/protocol/messages.ts';
import { type AgentOffer, type AgentRef, sealAgentList } from '../../../lib/protocol/releases/agent-list.ts';
import { agentRefOf, sealAgentRelease } from '../../../lib/protocol/releases/agent-release.ts';
import { createKey, type SigningKey } from '../../../lib/protocol/releases/keys.ts';
import { digestOf } from '../../../lib/protocol/releases/signed-file.ts';
import {
  type AgentAssignment,
  agentRequestSchema,
  packAgentOrders,
} from '../../../lib/protocol/versions/agent-assignment.ts';

export const POOL = 'shop';

/** A program that can only answer a self-check. */
export function programOf(version: string, store = 1): Record<string, string> {
  const answer = JSON.stringify({ version, store: { writes: store, reads: store } });
  return { 'main.js': `console.log('${answer}');`, 'package.json': JSON.stringify({ version }) };
}

export interface ReleaseOptions {
  readonly files?: Record<string, string | Buffer>;
  readonly node?: string;
  readonly key?: SigningKey;
}

type Terms = Partial<AgentAssignment> & { readonly sequence?: number; readonly key?: SigningKey };

export class TestCloud implements Disposable {
  readonly key = createKey();
  readonly clusterKeys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  /** Added to the tick. */
  skew = 0;
  stamp: number | undefined;
  /** Each response ends after so many bytes. */
  cutAfter = Number.POSITIVE_INFINITY;
  readonly served = { requests: 0, bytes: 0 };
  readonly releases = new Map<string, Buffer>();
  #orders: Buffer = Buffer.alloc(0);
  readonly #server: Server = createServer((request, response) => {
    const from = Number(/^bytes=(\d+)-$/.exec(request.headers.range ?? '')?.[1] ?? 0);
    const rest = this.releases.get(request.url?.slice(1) ?? '')?.subarray(from) ?? Buffer.alloc(0);
    const sent = rest.subarray(0, this.cutAfter);
    this.served.requests++;
    this.served.bytes += sent.length;
    response.writeHead(from > 0 ? 206 : 200, { connection: 'close' }).end(sent);
  });

  static async start(): Promise<TestCloud> {
    const cloud = new TestCloud();
    await once(cloud.#server.listen(0, '127.0.0.1'), 'listening');
    return cloud;
  }

  get tick(): number {
    return Date.now() + this.skew;
  }

  release(version: string, { files, node = '20.0.0', key = this.key }: ReleaseOptions = {}): AgentRef {
    const entries = Object.entries({ ...programOf(version), ...files });
    const content = entries.map(([path, text]) => ({ path, content: Buffer.from(text), executable: false }));
    const release = { version, node, files: content };
    const bytes = sealAgentRelease(release, key, 1);
    this.releases.set(digestOf(bytes), bytes);
    return agentRefOf(release, bytes);
  }

  assign(offer: AgentOffer, { sequence, key = this.key, ...terms }: Terms = {}): void {
    const stamp = (this.stamp ?? 0) + 1;
    const list = sealAgentList({ sequence: sequence ?? stamp, agents: { stable: offer } }, key);
    const basics = { pool: POOL, generation: stamp, stamp, list: digestOf(list), channel: 'stable', attempt: 0 };
    const assignment = { ...basics, take: 'current' as const, ...terms };
    this.#orders = packAgentOrders({ assignment, list }, this.clusterKeys.privateKey);
    this.stamp = stamp;
  }

  answer(message: object): Received<CloudMessage> {
    const request = agentRequestSchema.parse({ ...message, id: 1 });
    if (request.type === 'agents') return { type: 'agents', re: 1, body: this.#orders };
    const url = `http://127.0.0.1:${Object(this.#server.address()).port}/${request.sha256}`;
    return { type: 'link', re: 1, url, body: Buffer.alloc(0) };
  }

  [Symbol.dispose](): void {
    this.#server.close().closeAllConnections();
  }
}
