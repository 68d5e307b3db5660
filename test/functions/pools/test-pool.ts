// A registered pool whose members' keys the test holds, and the real handlers that serve it.
import { createPrivateKey, type KeyObject, randomBytes, randomUUID } from 'node:crypto';
import type { TopicEvent } from '../../../functions/platform/invocation.ts';
import { updateItem } from '../../../functions/platform/table.ts';
import { LEASES, NO_LEASE, type PoolLease, STATES } from '../../../functions/pools/items.ts';
import { reportHandler } from '../../../functions/pools/report-handler.ts';
import { ClusterAccess, credentialsSecret } from '../../../functions/registry/cluster-access.ts';
import { CLUSTERS, type Cluster, POOLS, type Pool, poolKey } from '../../../functions/registry/items.ts';
import { sweepHandler } from '../../../functions/sweep/handler.ts';
import type { KubeConnection } from '../../../lib/kube/client.ts';
import { ENDPOINT_SLICES, SERVICES } from '../../../lib/kube/resources.ts';
import { generateKey, publicKeyOf } from '../../../lib/pki/certificates.ts';
import { type Beat, signBeat } from '../../../lib/protocol/beat.ts';
import { decodeMessage, encodeMessage, type Received } from '../../../lib/protocol/envelope.ts';
import { type CloudMessage, cloudMessageSchema, type Report } from '../../../lib/protocol/messages.ts';
import type { NodeState } from '../../../lib/protocol/names.ts';
import { openPulse, type Pulse } from '../../../lib/protocol/pulse.ts';
import { DEFAULT_POOL_SETTINGS, type PoolSettings } from '../../../lib/protocol/roster.ts';
import { DEFAULT_GRACE_SECONDS } from '../../../lib/protocol/timing.ts';
import { type Channel, deviceTopic, uplinkTopic } from '../../../lib/protocol/topics.ts';
import { type TestPlatform, testInvocation } from '../../support/platform.ts';

export async function registerCluster(
  platform: TestPlatform,
  connection: KubeConnection,
  changes: Partial<Cluster> = {},
): Promise<Cluster> {
  const cluster = {
    name: 'shops',
    uid: randomUUID(),
    server: connection.server,
    labels: {},
    graceSeconds: DEFAULT_GRACE_SECONDS,
    resources: [SERVICES, ENDPOINT_SLICES],
    createdAt: 0,
    ...changes,
  };
  await platform.secrets.put(credentialsSecret(cluster), JSON.stringify(connection));
  await updateItem(platform.table, CLUSTERS, cluster.name, () => cluster);
  return cluster;
}

export class TestPool {
  readonly #devices = new Map<string, { readonly device: string; readonly key: string }>();
  readonly #handle;
  #lastId = 0;
  #lastCount = 0;

  private constructor(
    readonly platform: TestPlatform,
    readonly cluster: Cluster,
    readonly name: string,
    readonly clusterKey: KeyObject,
  ) {
    this.#handle = reportHandler(platform);
  }

  static async register(
    platform: TestPlatform,
    cluster: Cluster,
    name: string,
    nodes: readonly string[],
    settings: Partial<PoolSettings> = {},
  ): Promise<TestPool> {
    const pool = new TestPool(platform, cluster, name, await new ClusterAccess(platform).signingKey(cluster));
    const item: Pool = {
      cluster: cluster.name,
      name,
      labels: {},
      settings: { ...DEFAULT_POOL_SETTINGS, ...settings },
      members: nodes.map((node) => {
        const { device, key } = pool.#deviceOf(node);
        return { node, device, key: publicKeyOf(key) };
      }),
      rosterVersion: 1,
      createdAt: 0,
    };
    await platform.table.put(POOLS, poolKey(cluster.name, name), item, undefined);
    return pool;
  }

  /** What the broker hands to a function when the node publishes. */
  event(node: string, payload: Buffer, channel: Channel = 'pool'): TopicEvent {
    const { device } = this.#deviceOf(node);
    const address = { fleet: this.platform.fleet, cluster: this.cluster.name, pool: this.name, device };
    const receivedAt = this.platform.now();
    return { topic: uplinkTopic(address, channel), clientId: device, payload: payload.toString('base64'), receivedAt };
  }

  async deliver(event: TopicEvent): Promise<void> {
    await this.#handle(event, testInvocation());
  }

  /** Returns the answer. Unless told otherwise, the report has a new id and the current epoch. */
  async report(node: string, fields: Pick<Report, 'type'> & Partial<Report>): Promise<Pulse & { retryMs?: number }> {
    const id = ++this.#lastId;
    const report = { id, roster: 1, epoch: fields.epoch ?? (await this.lease()).epoch, ...fields };
    await this.deliver(this.event(node, encodeMessage(report)));
    const answer = this.inbox(node).findLast((message) => 're' in message && message.re === report.id);
    if (answer?.type !== 'pulse') throw new Error(`${node} was answered with ${answer?.type ?? 'nothing'}`);
    return { ...openPulse(answer.body, this.clusterKey, this.name), retryMs: answer.retryMs };
  }

  /** Unless told otherwise, a new beat that says that the node is Ready and has no uplink. */
  beat(node: string, content: Partial<Omit<Beat, 'signature'>> = {}): Beat {
    const usual = { node, tick: this.platform.now(), count: ++this.#lastCount, uplink: false, ready: true };
    return signBeat({ ...usual, ...content }, this.keyOf(node));
  }

  keyOf(node: string): KeyObject {
    return createPrivateKey(this.#deviceOf(node).key);
  }

  inbox(node: string): Received<CloudMessage>[] {
    const own = deviceTopic({ fleet: this.platform.fleet, device: this.#deviceOf(node).device });
    return this.platform.published
      .filter(({ topic }) => topic === own)
      .map(({ payload }) => decodeMessage(payload, cloudMessageSchema));
  }

  async sweep(): Promise<void> {
    await sweepHandler(this.platform)({ detail: { clusters: [this.cluster.name] } }, testInvocation());
  }

  async lease(): Promise<PoolLease> {
    return (await this.platform.table.get(LEASES, poolKey(this.cluster.name, this.name)))?.value ?? NO_LEASE;
  }

  async states(): Promise<Record<string, NodeState>> {
    const item = await this.platform.table.get(STATES, poolKey(this.cluster.name, this.name));
    return Object.fromEntries((item?.value.current.nodes ?? []).map(({ name, state }) => [name, state]));
  }

  /** The events sent since the last call, such as `NodeDead b`. */
  takeEvents(): string[] {
    return this.platform.sentEvents.splice(0).map(({ type, detail }) => {
      if ('node' in detail) return `${type} ${detail.node}`;
      return 'leader' in detail ? `${type} ${detail.leader}` : type;
    });
  }

  /** Any name has a device, though only the registered ones are members. */
  #deviceOf(node: string): { readonly device: string; readonly key: string } {
    const known = this.#devices.get(node) ?? { device: randomBytes(12).toString('hex'), key: generateKey() };
    this.#devices.set(node, known);
    return known;
  }
}
