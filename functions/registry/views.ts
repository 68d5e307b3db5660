// Stored items as the operator API shows them. The items may change shape; these may only grow.
import { qualifiedName } from '../../lib/kube/resources.ts';
import type { ClusterView } from '../../lib/operator/clusters.ts';
import type { PoolView } from '../../lib/operator/pools.ts';
import type { Cluster, Pool } from './items.ts';

export const isoTime = (ms: number): string => new Date(ms).toISOString();

/** Puts node-2 before node-10. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;

export function clusterView(cluster: Cluster): ClusterView {
  const { name, uid, server, kubeSystemUid, features, podsApiServer, labels, graceSeconds } = cluster;
  const eks = cluster.eks && { name: cluster.eks.name, region: cluster.eks.region };
  const access = eks ? 'eks' : server ? 'credentials' : 'dial-out';
  const phase = cluster.removing ? 'removing' : cluster.followUps?.length ? 'adding' : 'active';
  const resources = cluster.resources.map(qualifiedName);
  const createdAt = isoTime(cluster.createdAt);
  return {
    name,
    uid,
    phase,
    access,
    server,
    eks,
    kubeSystemUid,
    features,
    podsApiServer,
    labels,
    graceSeconds,
    resources,
    createdAt,
  };
}

export function poolView(pool: Pool): PoolView {
  const { cluster, name, labels, settings } = pool;
  const phase = pool.leaving ? 'removing' : pool.unannounced ? 'adding' : 'active';
  const members = pool.members.map(({ node }) => node).sort(byName);
  return { cluster, name, phase, labels, settings, members, createdAt: isoTime(pool.createdAt) };
}
