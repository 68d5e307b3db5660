// Puts a fleet's objects in a cluster and takes them out, as its administrator, whose credentials never leave here.
import { z } from 'zod';
import { removeUpdater } from '../../addons/keep-updater.ts';
import { type PlacedObject, updaterFoundation } from '../../addons/updater-objects.ts';
import { KubeClient, type KubeConnection } from '../../kube/client.ts';
import { hasStatus } from '../../kube/status.ts';
import { InputError, messageOf } from '../../runtime/errors.ts';
import { Backoff, Scope } from '../../runtime/tasks.ts';
import { type AccessObject, accessObjects, CLOUD_NAME, NAMESPACE_PATH } from './access-objects.ts';

export const CLI_FIELD_MANAGER = 'rockpool-cli';
const WAIT_MS = 60_000;

const namespaceSchema = z.object({ metadata: z.object({ uid: z.string(), deletionTimestamp: z.string().optional() }) });

/** Lends a client, and words its failures for the person whose kubeconfig it is. */
export async function asAdmin<T>(admin: KubeConnection, work: (client: KubeClient) => Promise<T>): Promise<T> {
  using client = KubeClient.connect(admin, CLI_FIELD_MANAGER);
  try {
    return await work(client);
  } catch (error) {
    if (error instanceof InputError) throw error;
    const fix = hasStatus(error, 401, 403) ? "Use a cluster administrator's kubeconfig" : 'Check it, and try again';
    throw new InputError(`Cannot use the API server at ${admin.server}: ${messageOf(error)}. ${fix}.`);
  }
}

export async function waitFor<T>(failure: string, probe: () => Promise<T | false | undefined>): Promise<T> {
  using scope = new Scope(undefined, WAIT_MS);
  const backoff = new Backoff(50, 1000);
  for (; !scope.signal.aborted; await backoff.wait(scope.signal)) {
    const result = await probe();
    if (result) return result;
  }
  throw new InputError(`After ${WAIT_MS / 1000} s, ${failure}`);
}

export async function readKubeSystemUid(client: KubeClient): Promise<string> {
  return (await client.get('/api/v1/namespaces/kube-system', namespaceSchema)).metadata.uid;
}

/** Whether Rockpool's namespace is there to stay. It waits for one that is being deleted to go. */
export async function isInstalled(client: KubeClient): Promise<boolean> {
  const failure =
    'the namespace rockpool-system is still being deleted. A pod on a node that is off holds it up: ' +
    'run "kubectl delete pods --all --force -n rockpool-system", and try again.';
  const { namespace } = await waitFor(failure, async () => {
    const namespace = await client.find(NAMESPACE_PATH, namespaceSchema);
    return !namespace?.metadata.deletionTimestamp && { namespace };
  });
  return namespace !== undefined;
}

/** Returns warnings. */
export async function install(client: KubeClient, objects: readonly AccessObject[]): Promise<string[]> {
  const query = { fieldManager: CLI_FIELD_MANAGER, force: true };
  let confined = true;
  for (const { path, manifest, optional } of objects) {
    await client.patch(path, 'apply', manifest, { query }).catch((error: unknown) => {
      if (!optional || !hasStatus(error, 404)) throw error;
      confined = false;
    });
  }
  if (confined) return [];
  return ["Kubernetes before 1.30 has no admission policies, so only RBAC limits the fleet's writes to this cluster."];
}

/**
 * Deletes whatever else could have been installed, rights before their limits. With nothing kept, the namespace goes
 * too. The manager loses its rights before anything is taken from it, so it cannot prune what it had applied.
 */
export async function prune(client: KubeClient, kept: readonly PlacedObject[]): Promise<void> {
  const isUnwanted = ({ path }: PlacedObject): boolean => !kept.some((object) => object.path === path);
  const removable = accessObjects([]).filter(({ lasting }) => !lasting);
  for (const { path } of removable.filter(isUnwanted).reverse()) await client.delete(path);
  if (kept.length > 0 && updaterFoundation().some(isUnwanted)) await removeUpdater(client, CLOUD_NAME);
}
