// A cluster's secrets, put to use: the key that signs for it, and a client for its API server.
import type { KeyObject } from 'node:crypto';
import { KubeClient, type KubeConnection, kubeConnectionSchema } from '../../lib/kube/client.ts';
import { deriveClusterKey } from '../../lib/protocol/signatures.ts';
import { refuseNewer, stampedText } from '../../lib/runtime/file-format.ts';
import { FLEET_SECRET, type Platform } from '../platform/ports.ts';
import type { Cluster } from './items.ts';
import { connectAsFleet } from './kube-clients.ts';

export { FIELD_MANAGER } from './kube-clients.ts';

const CACHE_MS = 5 * 60_000;
const MAX_CACHED = 2000;

/** Holds `credentialsText`. */
export function credentialsSecret(cluster: Pick<Cluster, 'uid'>): string {
  return `cluster/${cluster.uid}`;
}

export function credentialsText(connection: KubeConnection): string {
  return stampedText(connection);
}

export function credentialsIn(text: string): KubeConnection {
  refuseNewer("The cluster's secret", text);
  return kubeConnectionSchema.parse(JSON.parse(text));
}

/** An EKS cluster has no secret, and nor has one that dials out. */
export function hasCredentials({ server, eks }: Cluster): boolean {
  return server !== undefined && !eks;
}

/** Make one per handler: it remembers secrets and connections for as long as the handler's instance is warm. */
export class ClusterAccess {
  #fleetSecret: Promise<string> | undefined;
  readonly #keys = new Map<string, KeyObject>();
  readonly #clients = new Map<string, { readonly client: KubeClient; readonly readAt: number }>();

  constructor(private readonly platform: Pick<Platform, 'secrets' | 'eks' | 'now'>) {}

  async signingKey(cluster: Cluster): Promise<KeyObject> {
    const known = this.#keys.get(cluster.uid);
    if (known) return known;
    this.#fleetSecret ??= this.#secret(FLEET_SECRET).catch((error: unknown) => {
      this.#fleetSecret = undefined;
      throw error;
    });
    const key = deriveClusterKey(await this.#fleetSecret, cluster.uid);
    if (this.#keys.size >= MAX_CACHED) this.#keys.clear();
    this.#keys.set(cluster.uid, key);
    return key;
  }

  /** The client is shared, so do not dispose of it. Its idle connections close by themselves. */
  async client(cluster: Cluster): Promise<KubeClient> {
    const known = this.#clients.get(cluster.uid);
    if (known && this.platform.now() - known.readAt < CACHE_MS) return known.client;
    const { transport } = connectAsFleet(this.platform, await this.#connection(cluster), cluster.eks);
    const client: KubeClient = new KubeClient(async (request) => {
      const response = await transport(request);
      // The token may have been replaced, so the next caller reads the secret again.
      if (response.status === 401 && this.#clients.get(cluster.uid)?.client === client) {
        this.#clients.delete(cluster.uid);
      }
      return response;
    });
    if (this.#clients.size >= MAX_CACHED) this.#clients.clear();
    this.#clients.set(cluster.uid, { client, readAt: this.platform.now() });
    return client;
  }

  /** Where the API server is, without the credentials. */
  async address(cluster: Cluster): Promise<Pick<KubeConnection, 'server' | 'serverName' | 'ca'>> {
    const { server, serverName, ca } = await this.#connection(cluster);
    return { server, serverName, ca };
  }

  async #connection(cluster: Cluster): Promise<KubeConnection> {
    const { name, server, eks } = cluster;
    if (!server) throw new Error(`cluster "${name}" only dials out, so the cloud cannot reach its API server`);
    if (eks) return { server, ca: eks.ca, serverName: eks.serverName };
    return credentialsIn(await this.#secret(credentialsSecret(cluster)));
  }

  async #secret(name: string): Promise<string> {
    const value = await this.platform.secrets.get(name);
    if (value === undefined) throw new Error(`the fleet's secret "${name}" is missing`);
    return value;
  }
}
