// A pool of nodes, its cluster, and the functions that serve them.
import { DeviceFiles, Identity } from '../../../edge-agent/host/identity.ts';
import { catchUpHandler } from '../../../functions/feed/catch-up-handler.ts';
import { shiftHandler } from '../../../functions/feed/shift-handler.ts';
import { reportHandler } from '../../../functions/pools/report-handler.ts';
import { credentialsSecret } from '../../../functions/registry/cluster-access.ts';
import { type Cluster, POOLS, poolKey } from '../../../functions/registry/items.ts';
import { sealedRosterOf } from '../../../functions/registry/roster.ts';
import { dispatchHandler } from '../../../functions/sweep/dispatch-handler.ts';
import { sweepHandler } from '../../../functions/sweep/handler.ts';
import { ENDPOINT_SLICES, SERVICES } from '../../../lib/kube/resources.ts';
import { DEFAULT_POOL_SETTINGS, type PoolSettings } from '../../../lib/protocol/roster.ts';
import { BROKER } from '../cloud/broker.ts';
import { Cloud } from '../cloud/cloud.ts';
import { addCluster, deviceOf, enrolmentOf, keysFor } from '../cloud/registry.ts';
import { BLOBS_HOST } from '../cloud/stores.ts';
import { START } from '../engine/world.ts';
import { API_HOST, ApiServer } from './api-server.ts';
import { Kubernetes } from './kubernetes.ts';
import { SiteNode } from './node.ts';

export const POOL_KEY = poolKey('shops', 'leeds');
/** All that is at the far end of the uplink. */
export const OUTSIDE = [BROKER.host, API_HOST, BLOBS_HOST];

export class Site {
  readonly cloud = new Cloud({
    poolReport: reportHandler,
    feedShift: shiftHandler,
    feedCatchUp: catchUpHandler,
    dispatch: dispatchHandler,
    sweep: sweepHandler,
  });
  readonly api = new ApiServer(this.cloud.weather);
  readonly kubernetes: Kubernetes;
  readonly nodes: readonly SiteNode[];
  cluster: Cluster;

  constructor(
    readonly names: readonly string[],
    settings: Partial<PoolSettings>,
  ) {
    const server = `https://${API_HOST}`;
    const resources = [SERVICES, ENDPOINT_SLICES];
    const cluster = addCluster(this.cloud, 'shops', { server, features: ['pools', 'holds'], resources });
    this.cloud.secrets.set(credentialsSecret(cluster), JSON.stringify({ server }));
    const { value: pool } = this.cloud.table.set(POOLS, POOL_KEY, {
      cluster: cluster.name,
      name: 'leeds',
      labels: {},
      settings: { ...DEFAULT_POOL_SETTINGS, ...settings },
      members: names.map((node) => ({ node, device: deviceOf(node), key: keysFor(node).publicKey })),
      rosterVersion: 1,
      createdAt: START,
    });
    const roster = sealedRosterOf(cluster, pool, keysFor(cluster.uid).privateKey).toString('base64');
    this.cluster = cluster;
    this.kubernetes = new Kubernetes(this.api, names);
    this.nodes = names.map((node) => {
      const enrolment = { ...enrolmentOf(node, cluster, pool.name), node, roster };
      const neighbours = names.filter((other) => other !== node);
      return new SiteNode(
        new Identity(new DeviceFiles(node), enrolment, keysFor(node).pem),
        neighbours,
        this.kubernetes,
      );
    });
  }

  get leader(): SiteNode | undefined {
    return this.nodes.find(({ agent }) => agent?.pool.status.role === 'leader');
  }
}
