// Writes clusters and pools straight into the folder of an embedded cloud that is not running, as enrolment would
// have left them. Enrolling tens of thousands of nodes one by one would take longer than all that is measured.
import { createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { FLEET_SECRET } from '../../functions/platform/ports.ts';
import type { Table } from '../../functions/platform/table.ts';
import { STATES } from '../../functions/pools/items.ts';
import { credentialsSecret } from '../../functions/registry/cluster-access.ts';
import { CLUSTERS, type Cluster, POOLS, poolKey } from '../../functions/registry/items.ts';
import type { KubeConnection } from '../../lib/kube/client.ts';
import { ENDPOINT_SLICES, SERVICES } from '../../lib/kube/resources.ts';
import type { DeviceCredential } from '../../lib/link/device-session.ts';
import { createSigningRequest, generateKey } from '../../lib/pki/certificates.ts';
import { DEFAULT_POOL_SETTINGS } from '../../lib/protocol/roster.ts';
import { deriveClusterKey, exportPublicKey } from '../../lib/protocol/signatures.ts';
import { DEFAULT_GRACE_SECONDS } from '../../lib/protocol/timing.ts';
import type { CloudConfig } from '../../local/cloud/config.ts';
import { LocalDevices } from '../../local/cloud/devices.ts';
import { loadIdentity } from '../../local/cloud/identity.ts';
import { ensureFleetSecret, LocalSecrets } from '../../local/cloud/secrets.ts';
import { openLocalTable } from '../../local/cloud/table.ts';

export interface PoolShape {
  readonly cluster: string;
  readonly pool: string;
  /** The first will lead. */
  readonly nodes: readonly string[];
}

export interface SeededPool {
  readonly leader: DeviceCredential;
  readonly clusterKey: KeyObject;
  readonly members: readonly { readonly node: string; readonly key: KeyObject }[];
}

export const ROSTER_VERSION = 1;

/** Nodes and pools are dealt out as evenly as they go. */
export function shapesOf(size: { clusters: number; pools: number; nodes: number }): PoolShape[] {
  return Array.from({ length: size.pools }, (_, index) => {
    const count = Math.floor(size.nodes / size.pools) + Number(index < size.nodes % size.pools);
    const pool = `shop-${index + 1}`;
    const nodes = Array.from({ length: count }, (_, node) => `${pool}-node-${node + 1}`);
    return { cluster: `region-${(index % size.clusters) + 1}`, pool, nodes };
  });
}

export class Seeder implements AsyncDisposable {
  private constructor(
    private readonly fleet: string,
    private readonly table: Table & AsyncDisposable,
    private readonly secrets: LocalSecrets,
    private readonly devices: LocalDevices,
  ) {}

  static async open({ dir, fleet, mqttPort }: Pick<CloudConfig, 'dir' | 'fleet' | 'mqttPort'>): Promise<Seeder> {
    const { authority } = await loadIdentity(dir);
    const secrets = new LocalSecrets(join(dir, 'secrets'));
    await ensureFleetSecret(secrets);
    const devices = await LocalDevices.open({ dir: join(dir, 'devices'), authority, brokerPort: () => mqttPort });
    return new Seeder(fleet, await openLocalTable(join(dir, 'table')), secrets, devices);
  }

  async addCluster(name: string, connection: KubeConnection): Promise<void> {
    const cluster: Cluster = {
      ...{ name, uid: randomUUID(), server: connection.server, labels: {}, createdAt: Date.now() },
      features: ['pools', 'holds'],
      graceSeconds: DEFAULT_GRACE_SECONDS,
      resources: [SERVICES, ENDPOINT_SLICES],
    };
    await this.secrets.put(credentialsSecret(cluster), JSON.stringify(connection));
    await this.table.put(CLUSTERS, name, cluster, undefined);
  }

  async addPool({ cluster, pool, nodes }: PoolShape): Promise<SeededPool> {
    const { fleet, table, secrets, devices } = this;
    const [registered, secret] = [await table.get(CLUSTERS, cluster), await secrets.get(FLEET_SECRET)];
    if (!registered || !secret) throw new Error(`the cloud has no cluster ${cluster}`);
    const key = generateKey();
    const members = nodes.map((node, index) => ({
      node,
      device: randomBytes(12).toString('hex'),
      key: index === 0 ? createPrivateKey(key) : generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey,
    }));
    const now = Date.now();
    const item = {
      ...{ cluster, name: pool, labels: {}, settings: DEFAULT_POOL_SETTINGS, rosterVersion: ROSTER_VERSION },
      members: members.map((member) => ({ ...member, key: exportPublicKey(member.key), rotateAt: 2 * now })),
      createdAt: now,
    };
    await table.put(POOLS, poolKey(cluster, pool), item, undefined);
    const judged = nodes.map((name) => ({ name, state: 'direct', since: now }) as const);
    await table.put(STATES, poolKey(cluster, pool), { current: { epoch: 0, nodes: judged } }, undefined);

    const address = { fleet, cluster, pool, device: members[0]?.device ?? '' };
    const certificate = await devices.register(address, await createSigningRequest(key, pool));
    const leader = { key, enrolment: { ...address, certificate, broker: await devices.broker() } };
    return { leader, members, clusterKey: deriveClusterKey(secret, registered.value.uid) };
  }

  [Symbol.asyncDispose](): PromiseLike<void> {
    return this.table[Symbol.asyncDispose]();
  }
}
