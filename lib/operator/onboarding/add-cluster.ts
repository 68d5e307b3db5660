// Adds a cluster that the cloud reaches to a fleet, or changes what the fleet may do there.
import { z } from 'zod';
import { setProxy } from '../../addons/keep-updater.ts';
import { KubeClient, type KubeConnection } from '../../kube/client.ts';
import type { Resource } from '../../kube/resources.ts';
import { hasStatus } from '../../kube/status.ts';
import { InputError } from '../../runtime/errors.ts';
import { type OperatorClient, OperatorError } from '../client.ts';
import type { ClusterRequest, ClusterResult, ClusterView } from '../clusters.ts';
import { type AccessObject, accessObjects, type SignIn, TOKEN_SECRET_PATH } from './access-objects.ts';
import { type ClusterOptions, checkedOptions, featuresAfter, requireOwnName } from './cluster-options.ts';
import { resolveResources } from './discovery.ts';
import type { EksEntry } from './eks-entry.ts';
import { asAdmin, CLI_FIELD_MANAGER, install, isInstalled, prune, readKubeSystemUid, waitFor } from './installation.ts';
import { missingPermissions, type Needs } from './permissions.ts';

export interface AddedCluster extends ClusterResult {
  readonly warnings: readonly string[];
}

export interface EksChoice {
  readonly entry: EksEntry;
  /** With false, the cluster gets a ServiceAccount, and any entry that it had is deleted. */
  readonly use: boolean;
}

const tokenSecretSchema = z.object({ data: z.object({ token: z.string().optional() }).optional() });

/** The API server learns of new tokens and roles through caches, a moment after they are written. */
async function awaitAccess(connection: KubeConnection, needs: Needs): Promise<void> {
  using client = KubeClient.connect(connection, CLI_FIELD_MANAGER);
  await waitFor('the API server does not honour the ServiceAccount. Does it use RBAC?', async () => {
    try {
      return (await missingPermissions(client, needs)).length === 0;
    } catch (error) {
      if (hasStatus(error, 401)) return false;
      throw error;
    }
  });
}

async function serviceAccountToken(client: KubeClient, admin: KubeConnection, needs: Needs): Promise<string> {
  const encoded = await waitFor('the ServiceAccount has no token. Is kube-controller-manager running?', async () => {
    return (await client.get(TOKEN_SECRET_PATH, tokenSecretSchema)).data?.token;
  });
  const token = Buffer.from(encoded, 'base64').toString();
  await awaitAccess({ server: admin.server, serverName: admin.serverName, ca: admin.ca, token }, needs);
  return token;
}

/** What a registered cluster has been granted. A resource that is no longer served needs no right. */
async function grantedTo(client: KubeClient, cluster: ClusterView | undefined): Promise<Needs & { signIns: SignIn[] }> {
  const resources: Resource[] = [];
  for (const name of cluster?.resources ?? []) {
    const resolved = await resolveResources(client, [name]).catch((error: unknown) => {
      if (error instanceof InputError) return [];
      throw error;
    });
    resources.push(...resolved);
  }
  const signIns = cluster && cluster.access !== 'dial-out' ? [cluster.access] : [];
  const features = cluster?.features ?? [];
  // A change that was interrupted may have disabled holds, and still has to release the pods.
  const mayOwePods = cluster?.phase === 'adding' && features.includes('pools');
  return { features: mayOwePods ? [...features, 'holds'] : features, resources, signIns };
}

async function settle(client: KubeClient, objects: readonly AccessObject[]): Promise<void> {
  await install(client, objects);
  await prune(client, objects);
}

/** A fleet that failed without refusing may hold the new settings, and a repeat sorts that out. */
function mayHaveBeenStored(error: unknown): boolean {
  return error instanceof OperatorError && (error.status === undefined || error.status < 400 || error.status >= 500);
}

/**
 * Grants the least that the cluster's features need, and registers it. Safe to repeat. The old rights stay beside the
 * new until the fleet has accepted the change, and if it does not, the cluster is put back as it was.
 */
export async function addCluster(
  operator: OperatorClient,
  admin: KubeConnection,
  given: ClusterOptions,
  eks?: EksChoice,
): Promise<AddedCluster> {
  const options = checkedOptions(given);
  const { name, graceSeconds, labels, podsApiServer } = options;
  const registered = await operator.listClusters();
  const before = registered.find((cluster) => cluster.name === name);
  const features = featuresAfter(before, options, false);
  const names = features.includes('pools') ? (options.resources ?? before?.resources ?? []) : [];
  const signIn: SignIn = eks?.use ? 'eks' : 'credentials';

  return asAdmin(admin, async (client) => {
    const kubeSystemUid = await readKubeSystemUid(client);
    // The API would refuse too, but only after the roles of a cluster that is in use had been rewritten.
    requireOwnName({ name, server: admin.server, kubeSystemUid }, registered);
    const resources = features.includes('pools') ? await resolveResources(client, names) : [];
    const endpoint = eks?.use ? await eks.entry.endpoint(admin) : undefined;
    const wasInstalled = await isInstalled(client);
    const old = await grantedTo(client, before);
    let madeEntry = false;

    const wayIn = async (): Promise<Pick<ClusterRequest, 'connection' | 'eks'>> => {
      const { server } = options;
      if (eks && endpoint) {
        madeEntry = await eks.entry.put();
        return { connection: { server: server ?? endpoint.server, ca: endpoint.ca }, eks: eks.entry.cluster };
      }
      const token = await serviceAccountToken(client, admin, { features, resources });
      const address = server ? { server } : { server: admin.server, serverName: admin.serverName };
      return { connection: { ...address, ca: admin.ca, token } };
    };
    const register = async (): Promise<AddedCluster> => {
      const both = { features: [...old.features, ...features], signIns: [...new Set([...old.signIns, signIn])] };
      const warnings = await install(client, accessObjects([...old.resources, ...resources], both));
      const settings = { kubeSystemUid, features, graceSeconds, labels, resources: names, podsApiServer };
      return { ...(await operator.putCluster(name, { ...(await wayIn()), ...settings })), warnings };
    };
    const undo = async (): Promise<void> => {
      if (before) await settle(client, accessObjects(old.resources, old));
      else if (!wasInstalled) await prune(client, []);
      if (madeEntry && !before?.eks) await eks?.entry.delete(admin);
    };

    const added = await register().catch(async (error: unknown) => {
      // What stopped the change often stops its undoing too, and is the more useful of the two errors.
      if (!mayHaveBeenStored(error)) await undo().catch(() => {});
      const isUnusable = error instanceof OperatorError && error.status === 422;
      throw isUnusable && endpoint?.obstacle ? new OperatorError(422, `${error.message} ${endpoint.obstacle}`) : error;
    });
    await settle(client, accessObjects(resources, { features, signIns: [signIn] }));
    if (options.proxy !== undefined) await setProxy(client, options.proxy);
    if (eks && !eks.use) await eks.entry.delete(admin);
    return added;
  });
}
