// Undoes the adding of a cluster, in the fleet and in the cluster itself.
import type { KubeConnection } from '../../kube/client.ts';
import { messageOf } from '../../runtime/errors.ts';
import type { Removal } from '../api.ts';
import type { OperatorClient } from '../client.ts';
import { requireOwnName } from './cluster-options.ts';
import type { EksEntry } from './eks-entry.ts';
import { asAdmin, prune, readKubeSystemUid } from './installation.ts';

export interface RemovalOptions {
  readonly name: string;
  readonly force?: boolean;
  /** The fleet's access entry, if the cluster may have one. */
  readonly entry?: EksEntry;
}

/** Returns warnings. An entry that stays grants nothing, as its group has no roles any more. */
async function deleteEntry(entry: EksEntry, admin: KubeConnection): Promise<string[]> {
  try {
    await entry.delete(admin);
    return [];
  } catch (error) {
    return [`If the cluster has an access entry for the fleet's role, it is still there. ${messageOf(error)}`];
  }
}

/** Safe to repeat, and to run on a cluster that has already left the fleet. */
export function removeClusterAndAccess(
  operator: OperatorClient,
  admin: KubeConnection,
  { name, force, entry }: RemovalOptions,
): Promise<Removal> {
  return asAdmin(admin, async (client) => {
    const identity = { name, server: admin.server, kubeSystemUid: await readKubeSystemUid(client) };
    requireOwnName(identity, await operator.listClusters());
    // The functions need their access until they have taken their marks off the Nodes.
    const removal = await operator.removeCluster(name, { force });
    await prune(client, []);
    return { ...removal, warnings: [...removal.warnings, ...(entry ? await deleteEntry(entry, admin) : [])] };
  });
}
