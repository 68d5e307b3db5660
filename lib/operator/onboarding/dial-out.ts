// Adds a cluster that the cloud cannot reach. Its updater comes from here, enrols with a token, and only dials out.
import { keepUpdater, setProxy } from '../../addons/keep-updater.ts';
import {
  type PlacedObject,
  type UpdaterSpec,
  updaterFoundation,
  updaterWorkload,
} from '../../addons/updater-objects.ts';
import type { KubeConnection } from '../../kube/client.ts';
import { InputError } from '../../runtime/errors.ts';
import { clusterPath, type OperatorClient } from '../client.ts';
import { type ClusterResult, type ClusterView, type UpdaterKit, updaterKitSchema } from '../clusters.ts';
import { type ClusterOptions, checkedOptions, featuresAfter, requireOwnName } from './cluster-options.ts';
import { asAdmin, CLI_FIELD_MANAGER, install, isInstalled, prune, readKubeSystemUid } from './installation.ts';

export interface DialOutOptions extends ClusterOptions {
  /** How long the updater has to enrol. */
  readonly ttlSeconds?: number;
}

export interface DialOutCluster extends ClusterResult {
  readonly kit: UpdaterKit;
}

async function register(
  operator: OperatorClient,
  registered: readonly ClusterView[],
  given: DialOutOptions,
  kubeSystemUid?: string,
): Promise<DialOutCluster> {
  const options = checkedOptions(given);
  const { name, labels, graceSeconds, podsApiServer } = options;
  const before = registered.find((cluster) => cluster.name === name);
  if (before && before.access !== 'dial-out') {
    throw new InputError(
      `The cloud reaches the cluster "${name}". To have it only dial out, remove it and add it again.`,
    );
  }
  const features = featuresAfter(before, options, true);
  const request = { dialOut: true, features, labels, graceSeconds, podsApiServer, kubeSystemUid } as const;
  const result = await operator.putCluster(name, request);
  const kit = await operator.call('POST', `${clusterPath(name)}/updater`, updaterKitSchema, {
    ttlSeconds: given.ttlSeconds,
  });
  return { ...result, kit };
}

function specOf({ cluster, kit: { image, keys, cloud, token } }: DialOutCluster): UpdaterSpec {
  return { image, keys, cloud, token, deployer: false, apiServer: cluster.podsApiServer };
}

/** For someone else to apply. A repeat gives a new token, and an updater that has enrolled keeps its identity. */
export async function addDialOutCluster(
  operator: OperatorClient,
  options: DialOutOptions,
): Promise<DialOutCluster & { readonly objects: readonly PlacedObject[] }> {
  const added = await register(operator, await operator.listClusters(), options);
  const workload = updaterWorkload({ ...specOf(added), proxy: options.proxy ?? undefined });
  return { ...added, objects: [...updaterFoundation(), ...workload] };
}

/** Repeating it repairs the updater, as the deployer would. */
export async function installDialOutCluster(
  operator: OperatorClient,
  admin: KubeConnection,
  options: DialOutOptions,
): Promise<DialOutCluster> {
  const registered = await operator.listClusters();
  return asAdmin(admin, async (client) => {
    const kubeSystemUid = await readKubeSystemUid(client);
    requireOwnName({ name: options.name, server: admin.server, kubeSystemUid }, registered);
    await isInstalled(client);
    const added = await register(operator, registered, options, kubeSystemUid);
    await install(client, updaterFoundation());
    // Access that an earlier registration left behind must not outlive the promise that the cloud has none.
    await prune(client, updaterFoundation());
    if (options.proxy !== undefined) await setProxy(client, options.proxy);
    await keepUpdater(client, specOf(added), { fieldManager: CLI_FIELD_MANAGER });
    return added;
  });
}
