// Declares a dev fleet's cluster and pools to its cloud, through the API that an operator would use.
import type { KubeConnection } from '../../lib/kube/client.ts';
import type { OperatorClient } from '../../lib/operator/client.ts';
import { addCluster } from '../../lib/operator/onboarding/add-cluster.ts';
import type { Plan } from './plan.ts';
import { CLUSTER_NAME } from './shape.ts';

/** Gives each pool's join token. A resumed fleet gets none: its pools exist, and its nodes have enrolled. */
export async function register(
  operator: OperatorClient,
  admin: KubeConnection,
  { shape, nodes, established }: Plan,
  resources: string[] | undefined,
): Promise<Map<string, string>> {
  const getsAddons = shape.addons && !established;
  // Upgrading workloads would leave a CRD behind in a borrowed cluster.
  const enable = [...(shape.kubeconfig ? [] : ['workloads' as const]), ...(getsAddons ? ['addons' as const] : [])];
  // As the only cluster, it is its own canary.
  const labels = getsAddons ? { tier: 'canary' } : undefined;
  await addCluster(operator, admin, {
    name: CLUSTER_NAME,
    graceSeconds: shape.graceSeconds,
    resources,
    enable,
    labels,
  });
  const tokens = new Map<string, string>();
  for (const pool of established ? [] : new Set(nodes.map((node) => node.pool))) {
    await operator.putPool({ cluster: CLUSTER_NAME, name: pool });
    const maxUses = nodes.filter((node) => node.pool === pool).length;
    tokens.set(pool, (await operator.createToken({ cluster: CLUSTER_NAME, pool, maxUses })).token);
  }
  return tokens;
}
