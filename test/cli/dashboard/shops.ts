// A simulated chain of shops behind the real operator API. What its devices would have said is written to the table.
import { createHash } from 'node:crypto';
import { createServer } from 'node:https';
import { DOMAIN_SOURCE } from '../../../functions/events.ts';
import { FEEDS } from '../../../functions/feed/items.ts';
import { REPORTS } from '../../../functions/network/items.ts';
import { networkMapHandler } from '../../../functions/network/map-handler.ts';
import { redraw } from '../../../functions/network/turns.ts';
import { NOTES, pack } from '../../../functions/notes/items.ts';
import { type Table, updateItem } from '../../../functions/platform/table.ts';
import { LEASES, NO_LEASE, STATES } from '../../../functions/pools/items.ts';
import { type Cluster, POOLS, poolKey } from '../../../functions/registry/items.ts';
import { timelineHandler } from '../../../functions/timeline/handler.ts';
import { extend, NO_HISTORY } from '../../../functions/usage/history.ts';
import { listen } from '../../../lib/net/listen.ts';
import { OperatorClient } from '../../../lib/operator/client.ts';
import type { EventType } from '../../../lib/operator/event-types.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import type { NodeState } from '../../../lib/protocol/names.ts';
import { type NetworkPatch, patchedNetwork } from '../../../lib/protocol/network/settings.ts';
import type { Note } from '../../../lib/protocol/notes/note.ts';
import { DEFAULT_POOL_SETTINGS } from '../../../lib/protocol/roster.ts';
import { registerCluster } from '../../functions/pools/test-pool.ts';
import { TestFleet } from '../../functions/rollouts/test-fleet.ts';
import { testInvocation } from '../../support/platform.ts';

const HOUR_MS = 3_600_000;

export interface Shop {
  /** They are NAME-1, NAME-2 and so on. @default 3 */
  readonly nodes?: number;
  /** By the node's number. @default direct */
  readonly states?: Readonly<Record<number, NodeState>>;
  readonly isDark?: boolean;
  /** For how long the nodes that are not direct have been so. @default 5 */
  readonly minutes?: number;
  /** By the node's number, over a healthy one. */
  readonly notes?: Readonly<Record<number, Note>>;
  readonly agent?: string;
  readonly labels?: Record<string, string>;
  /** With none, nothing has been counted. */
  readonly bytesPerHour?: number;
  readonly dataBudget?: number;
  readonly network?: NetworkPatch;
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const deviceOf = (node: string): string => digest(node).toString('hex').slice(0, 24);

/** Busier by day, for the last two days; and even for the month before. */
function stretchesOf(bytesPerHour: number, now: number) {
  const stretch = (from: number, to: number, weight: number) => {
    const used = Math.round((bytesPerHour * weight * (to - from)) / HOUR_MS);
    return { from, to, used, saved: Math.round(used * (1.2 + 2.2 * weight)) };
  };
  const lately = Array.from({ length: 48 }, (_, hour) => {
    const from = now - (48 - hour) * HOUR_MS;
    const daylight = Math.max(0, Math.sin(((new Date(from).getUTCHours() - 5) / 16) * Math.PI));
    return stretch(from, from + HOUR_MS, 0.7 + 0.6 * daylight + (digest(`${hour}`).readUInt8() / 256) * 0.2);
  });
  return [stretch(now - 35 * 24 * HOUR_MS, now - 48 * HOUR_MS, 1), ...lately];
}

export class Shops implements AsyncDisposable {
  private constructor(
    readonly fleet: TestFleet,
    private readonly cluster: Cluster,
    private readonly apiServer: ReturnType<typeof createServer>,
  ) {}

  /** With the cluster `shops`, whose feed is current and whose API server lists nothing. */
  static async start(table?: Table): Promise<Shops> {
    const fleet = await TestFleet.start({}, table);
    const authority = await createAuthority('mock');
    const credential = await issue(authority, { commonName: 'api', hosts: ['127.0.0.1'] });
    const apiServer = createServer(credential, (_, response) => response.end('{"metadata":{},"items":[]}'));
    const port = await listen(apiServer, { host: '127.0.0.1', port: 0 }, 'a mock API server');
    const cluster = await registerCluster(fleet.platform, { server: `https://127.0.0.1:${port}`, ca: authority.cert });
    const head = { seq: 7, digest: '', confirmedAt: Date.now() + 24 * HOUR_MS };
    const shift = { id: 's', watching: '', endsAt: 0, expiresAt: 0 };
    await fleet.platform.table.put(FEEDS, cluster.uid, { shift, head }, undefined);
    return new Shops(fleet, cluster, apiServer);
  }

  readonly connect = async (): Promise<OperatorClient> =>
    OperatorClient.withToken({ url: this.fleet.registry.url, token: 'operator-token' });

  /** Adds a shop, or replaces it. */
  async put(name: string, shop: Shop = {}): Promise<void> {
    const { nodes: count = 3, minutes = 5, labels = {}, dataBudget } = shop;
    const { table, now } = this.fleet.platform;
    const key = poolKey(this.cluster.name, name);
    const nodes = Array.from({ length: count }, (_, index) => {
      const state = shop.isDark ? 'dark' : (shop.states?.[index + 1] ?? 'direct');
      return { name: `${name}-${index + 1}`, state, since: now() - (state === 'direct' ? 220 * 60 : minutes) * 60_000 };
    });
    const members = nodes.map(({ name: node }) => ({ node, device: deviceOf(node), key: '' }));
    const network = shop.network && patchedNetwork(undefined, { enabled: true, ...shop.network });
    const settings = { ...DEFAULT_POOL_SETTINGS, dataBudget, network };
    const leader = nodes[0]?.name;
    const expiresAt = now() + (shop.isDark ? -minutes * 60_000 : 24 * HOUR_MS);
    const pool = { cluster: this.cluster.name, name, labels, settings, members, rosterVersion: 1, createdAt: 0 };
    await Promise.all([
      updateItem(table, LEASES, key, () => ({ ...NO_LEASE, epoch: 4, leader, expiresAt })),
      updateItem(table, STATES, key, () => ({ current: { epoch: 4, leader, nodes } })),
      updateItem(table, NOTES, key, () => this.#notesOf(shop, members)),
      network && updateItem(table, REPORTS, key, () => members.map((member, at) => this.#reportOf(member, at))),
    ]);
    await updateItem(table, POOLS, key, () => pool);
  }

  /** Puts an event of that many minutes ago in the timeline. */
  async record(type: EventType, detail: object, minutes = 0): Promise<void> {
    const { platform } = this.fleet;
    const time = new Date(platform.now() - minutes * 60_000).toISOString();
    await timelineHandler(platform)({ source: DOMAIN_SOURCE, 'detail-type': type, time, detail }, testInvocation());
  }

  /** Has the cloud draw the maps of the shops that are in the network. */
  async drawNetwork(): Promise<void> {
    await redraw(this.fleet.platform, this.cluster.name);
    const event = { 'detail-type': 'NetworkDue', detail: { clusters: [this.cluster.name] } };
    await networkMapHandler(this.fleet.platform)(event, testInvocation());
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.apiServer.close().closeAllConnections();
    return this.fleet[Symbol.asyncDispose]();
  }

  #reportOf({ device }: { readonly device: string }, index: number) {
    const endpoint = { key: digest(device).toString('base64'), port: 51871 };
    const role = (['active', 'standby'] as const)[index] ?? 'worker';
    return { device, endpoint, role, problems: [], receivedAt: this.fleet.platform.now() };
  }

  #notesOf({ notes, agent = '1.4.2', bytesPerHour }: Shop, members: readonly { readonly device: string }[]) {
    const now = this.fleet.platform.now();
    const healthy: Note = { versions: { agent, kubelet: 'v1.34.3' }, doctor: { verdict: 'yes', failing: [] } };
    const board = {
      texts: members.map((_, index) => JSON.stringify({ ...healthy, ...notes?.[index + 1] })),
      members: members.map(({ device }, text) => ({
        device,
        text,
        tick: now,
        count: 1,
        confirmedAt: now,
        feedLagMs: 2100,
      })),
    };
    const { history, summary } = extend({ history: NO_HISTORY }, bytesPerHour ? stretchesOf(bytesPerHour, now) : []);
    return { createdAt: 0, board: pack(board), ledger: pack({}), history: pack(history), summary };
  }
}
