// What the functions do in a cluster. The RBAC that is installed, and the check of any credentials, both come from here.
import { basename } from 'node:path/posix';
import { z } from 'zod';
import { SYSTEM_NAMESPACE, UPDATER_IDENTITY_PATH, UPDATER_NAME } from '../../addons/updater-objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { qualifiedName, type Resource } from '../../kube/resources.ts';
import { STATIC_POD_SETS } from '../../protocol/workloads/static-pod-set.ts';
import { forEachLimited } from '../../runtime/tasks.ts';
import type { Feature } from '../features.ts';

export interface Permission {
  readonly group: string;
  /** With its subresource, if any: `nodes/status`. */
  readonly resource: string;
  /** Without one, it holds in the whole cluster. */
  readonly namespace?: string;
  /** Without one, it holds for every object. */
  readonly name?: string;
  readonly verb: string;
}

/** What decides a cluster's permissions. */
export interface Needs {
  readonly features: readonly Feature[];
  /** What the feed carries. */
  readonly resources: readonly Resource[];
}

function may(verbs: readonly string[], subject: Omit<Permission, 'verb'>): Permission[] {
  return verbs.map((verb) => ({ ...subject, verb }));
}

const NODES = { group: '', resource: 'nodes' };
const NODE_LEASES = { group: 'coordination.k8s.io', resource: 'leases', namespace: 'kube-node-lease' };
const UPDATER = { namespace: SYSTEM_NAMESPACE, name: UPDATER_NAME };

const BY_FEATURE: Readonly<Record<Feature, readonly Permission[]>> = {
  pools: [
    ...may(['get', 'list', 'patch'], NODES),
    ...may(['patch'], { group: '', resource: 'nodes/status' }),
    ...may(['get', 'list', 'patch'], NODE_LEASES),
  ],
  holds: may(['get', 'list', 'patch'], { group: '', resource: 'pods' }),
  'node-removal': [...may(['delete'], NODES), ...may(['delete'], NODE_LEASES)],
  kubeadm: may(['create', 'delete'], { group: '', resource: 'secrets', namespace: 'kube-system' }),
  'service-ranges': may(['list'], { group: 'networking.k8s.io', resource: 'servicecidrs' }),
  workloads: [
    ...may(['list'], { group: 'apps', resource: 'daemonsets' }),
    ...may(['patch'], { group: 'apps', resource: 'daemonsets/status' }),
    ...may(['list'], { group: 'apps', resource: 'controllerrevisions' }),
    ...may(['list', 'delete'], { group: '', resource: 'pods' }),
    ...may(['list'], STATIC_POD_SETS),
    ...may(['patch'], { ...STATIC_POD_SETS, resource: `${STATIC_POD_SETS.resource}/status` }),
    ...may(['create'], { group: '', resource: 'events' }),
  ],
  // Applying by name lets even `create` be limited to that name.
  addons: [
    ...may(['get', 'create', 'patch'], { ...UPDATER, group: '', resource: 'configmaps' }),
    ...may(['get', 'create', 'patch'], { ...UPDATER, group: '', resource: 'secrets' }),
    ...may(['get', 'create', 'patch'], { ...UPDATER, group: 'apps', resource: 'deployments' }),
    ...may(['get'], { ...UPDATER, group: '', resource: 'secrets', name: basename(UPDATER_IDENTITY_PATH) }),
  ],
};

export function permissionsFor({ features, resources }: Needs): Permission[] {
  const fed = resources.flatMap(({ group, plural }) => may(['list', 'watch'], { group, resource: plural }));
  return [...fed, ...features.flatMap((feature) => BY_FEATURE[feature])];
}

export interface Rule extends Omit<Permission, 'verb'> {
  readonly verbs: readonly string[];
}

/** Gathers the verbs of each subject. */
export function asRules(permissions: readonly Permission[]): Rule[] {
  const rules = new Map<string, Rule>();
  for (const { verb, ...subject } of permissions) {
    const key = [subject.group, subject.resource, subject.namespace, subject.name].join();
    rules.set(key, { ...subject, verbs: [...new Set(rules.get(key)?.verbs).add(verb)] });
  }
  return [...rules.values()];
}

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

async function isAllowed(client: KubeClient, permission: Permission, signal?: AbortSignal): Promise<boolean> {
  const [resource, subresource] = permission.resource.split('/');
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    spec: { resourceAttributes: { ...permission, resource, subresource } },
  };
  const answer = await client.create('/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', review, { signal });
  return reviewSchema.parse(answer).status.allowed;
}

/** What the client's credentials lack, in words such as `patch nodes/status`. */
export async function missingPermissions(client: KubeClient, needs: Needs, signal?: AbortSignal): Promise<string[]> {
  const permissions = permissionsFor(needs);
  const missing = new Set<Permission>();
  const review = async (permission: Permission): Promise<void> => {
    if (!(await isAllowed(client, permission, signal))) missing.add(permission);
  };
  // The first goes alone, so that a server that is not there, or refuses the credentials, fails once.
  await forEachLimited(permissions.slice(0, 1), 1, review);
  await forEachLimited(permissions.slice(1), 8, review);
  return asRules(permissions.filter((permission) => missing.has(permission))).map((rule) => {
    const { verbs, group, resource: plural, name, namespace } = rule;
    return [verbs.join(', '), qualifiedName({ group, plural }), name, namespace && `in ${namespace}`]
      .filter(Boolean)
      .join(' ');
  });
}
