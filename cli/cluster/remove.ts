// What `rockpool cluster remove` does. It is loaded only when it runs, so that help starts fast.
import type { ClusterView } from '../../lib/operator/clusters.ts';
import { hasFeature } from '../../lib/operator/features.ts';
import { loadContext } from '../../lib/operator/onboarding/kubeconfig.ts';
import { removeClusterAndAccess } from '../../lib/operator/onboarding/remove-cluster.ts';
import { confirm, connect } from '../fleet.ts';
import type { RemoveOptions } from '../options.ts';
import { note, print, progress } from '../output.ts';
import { findEksEntry, type KubeconfigOptions } from './eks.ts';

function leftBehind(cluster: ClusterView): string {
  const access = {
    credentials: ["Rockpool's ServiceAccount", 'roles'],
    eks: ["the fleet's access entry", 'roles'],
    'dial-out': [],
  };
  const agents = hasFeature(cluster, 'addons') ? ['the updater', 'the manager'] : [];
  return new Intl.ListFormat('en-GB').format([...access[cluster.access], ...agents]);
}

export async function remove(name: string, options: KubeconfigOptions & RemoveOptions): Promise<void> {
  const { kubeconfig, force } = options;
  using operator = await connect(options);
  const context = kubeconfig ? await loadContext(kubeconfig, options.context) : undefined;
  const admin = context?.connection;
  const before = (await operator.listClusters()).find((cluster) => cluster.name === name);
  const pools = force ? ' Its pools go too, and their nodes are disconnected for good.' : '';
  const access = admin ? ` The namespace rockpool-system is deleted from ${admin.server}.` : '';
  await confirm(`Remove cluster "${name}"?${pools}${access}`, options);

  const mayHaveEntry = !before || before.eks || options.eks;
  using entry = context && mayHaveEntry ? await findEksEntry(options, context, before) : undefined;
  progress(`Removing cluster ${name}`);
  const { outcome, warnings } = await (admin
    ? removeClusterAndAccess(operator, admin, { name, force, entry })
    : operator.removeCluster(name, { force }));
  print(outcome === 'removed' ? `cluster ${name} removed` : `cluster ${name} is not in the fleet`);
  for (const warning of warnings) note(`warning: ${warning}`);
  if (admin) note(`The objects that "rockpool cluster add" installed are gone from ${admin.server}.`);
  else if (before) note(`To delete ${leftBehind(before)} from it, repeat this with --kubeconfig.`);
  if (before && hasFeature(before, 'addons')) {
    const upkeep = admin ? 'nothing updates or repairs them' : 'the manager keeps them as they are';
    note(`Its add-ons and common manifests go on running, and ${upkeep}.`);
  }
}
