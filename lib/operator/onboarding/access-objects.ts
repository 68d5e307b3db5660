// The Kubernetes objects that an administrator installs for a fleet: its account, its roles and their limits.
import { type PlacedObject, SYSTEM_NAMESPACE, updaterFoundation } from '../../addons/updater-objects.ts';
import type { Resource } from '../../kube/resources.ts';
import { STATIC_POD_SETS } from '../../protocol/workloads/static-pod-set.ts';
import { FEATURES, type Feature } from '../features.ts';
import { CONFINEMENTS, type Confinement } from './admission-policies.ts';
import { asRules, permissionsFor, type Rule } from './permissions.ts';
import { staticPodSetDefinition } from './static-pod-set-definition.ts';

/** Of the ServiceAccount, the roles, and the user and group that an EKS access entry gives the fleet's role. */
export const CLOUD_NAME = 'rockpool-cloud';
export const NAMESPACE_PATH = `/api/v1/namespaces/${SYSTEM_NAMESPACE}`;
export const TOKEN_SECRET_PATH = `${NAMESPACE_PATH}/secrets/${CLOUD_NAME}`;

const RBAC_GROUP = 'rbac.authorization.k8s.io';
const RBAC = `${RBAC_GROUP}/v1`;
const ADMISSION = 'admissionregistration.k8s.io/v1';

const SUBJECTS = {
  credentials: { kind: 'ServiceAccount', name: CLOUD_NAME, namespace: SYSTEM_NAMESPACE },
  eks: { apiGroup: RBAC_GROUP, kind: 'Group', name: CLOUD_NAME },
};
export type SignIn = keyof typeof SUBJECTS;

export interface Grant {
  readonly features: readonly Feature[];
  /** None for a cluster that dials out, and both while one is changing from one to the other. */
  readonly signIns: readonly SignIn[];
}

const WIDEST_GRANT: Grant = { features: FEATURES, signIns: ['credentials', 'eks'] };

export interface AccessObject extends PlacedObject {
  /** Whether a cluster that is too old to know its kind can do without it. */
  readonly optional?: boolean;
  /** It is never deleted, because users' own objects would go with it. */
  readonly lasting?: boolean;
}

function metadata(name: string, namespace?: string): object {
  return { name, namespace, labels: { 'app.kubernetes.io/managed-by': 'rockpool' } };
}

function serviceAccount(): AccessObject[] {
  const shared = { apiVersion: 'v1', metadata: metadata(CLOUD_NAME, SYSTEM_NAMESPACE) };
  const annotations = { 'kubernetes.io/service-account.name': CLOUD_NAME };
  return [
    {
      path: `${NAMESPACE_PATH}/serviceaccounts/${CLOUD_NAME}`,
      manifest: { ...shared, kind: 'ServiceAccount', automountServiceAccountToken: false },
    },
    {
      path: TOKEN_SECRET_PATH,
      manifest: {
        ...shared,
        kind: 'Secret',
        type: 'kubernetes.io/service-account-token',
        metadata: { ...shared.metadata, annotations },
      },
    },
  ];
}

function policy({ name: ending, rule, namespace, purpose, conditions }: Confinement): AccessObject[] {
  const name = `${CLOUD_NAME}-${ending}`;
  const account = `request.userInfo.username == 'system:serviceaccount:${SYSTEM_NAMESPACE}:${CLOUD_NAME}'`;
  const namespaceSelector = namespace && { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: { resourceRules: [{ ...rule, apiVersions: ['v1'] }], namespaceSelector },
    matchConditions: [
      { name: CLOUD_NAME, expression: `${account} || '${CLOUD_NAME}' in request.userInfo.?groups.orValue([])` },
    ],
    validations: conditions.map((expression) => ({ expression, message: `Rockpool may only ${purpose}` })),
  };
  const binding = { policyName: name, validationActions: ['Deny'] };
  return [
    { plural: 'validatingadmissionpolicies', kind: 'ValidatingAdmissionPolicy', spec },
    { plural: 'validatingadmissionpolicybindings', kind: 'ValidatingAdmissionPolicyBinding', spec: binding },
  ].map(({ plural, kind, spec }) => ({
    path: `/apis/${ADMISSION}/${plural}/${name}`,
    manifest: { apiVersion: ADMISSION, kind, metadata: metadata(name), spec },
    optional: true,
  }));
}

/** A role and its binding, for one namespace or for the whole cluster. */
function role(namespace: string | undefined, all: readonly Rule[], signIns: readonly SignIn[]): AccessObject[] {
  const kind = namespace ? 'Role' : 'ClusterRole';
  const collection = `/apis/${RBAC}/${namespace ? `namespaces/${namespace}/` : ''}${kind.toLowerCase()}`;
  const shared = { apiVersion: RBAC, metadata: metadata(CLOUD_NAME, namespace) };
  const rules = all
    .filter((rule) => rule.namespace === namespace)
    .map(({ group, resource, name, verbs }) => {
      return { apiGroups: [group], resources: [resource], resourceNames: name && [name], verbs };
    });
  const roleRef = { apiGroup: RBAC_GROUP, kind, name: CLOUD_NAME };
  const subjects = signIns.map((signIn) => SUBJECTS[signIn]);
  return [
    { path: `${collection}s/${CLOUD_NAME}`, manifest: { ...shared, kind, rules } },
    {
      path: `${collection}bindings/${CLOUD_NAME}`,
      manifest: { ...shared, kind: `${kind}Binding`, roleRef, subjects },
    },
  ];
}

/** The resource, and each node's right to read the sets that it is told about. */
function staticPodSets(): AccessObject[] {
  const name = 'rockpool-static-pods';
  const shared = { apiVersion: RBAC, metadata: metadata(name) };
  const rules = [{ apiGroups: [STATIC_POD_SETS.group], resources: [STATIC_POD_SETS.resource], verbs: ['get'] }];
  const roleRef = { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name };
  const subjects = [{ apiGroup: RBAC_GROUP, kind: 'Group', name: 'system:nodes' }];
  return [
    { ...staticPodSetDefinition(), lasting: true },
    { path: `/apis/${RBAC}/clusterroles/${name}`, manifest: { ...shared, kind: 'ClusterRole', rules } },
    {
      path: `/apis/${RBAC}/clusterrolebindings/${name}`,
      manifest: { ...shared, kind: 'ClusterRoleBinding', roleRef, subjects },
    },
  ];
}

/**
 * In the order in which to apply them, so that no right comes before its limit. `resources` are what the feed carries.
 * The default grant gives the path of every object that could have been installed.
 */
export function accessObjects(resources: readonly Resource[], grant = WIDEST_GRANT): AccessObject[] {
  const { features, signIns } = grant;
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: metadata(SYSTEM_NAMESPACE) };
  const base = features.includes('addons') ? updaterFoundation() : [{ path: NAMESPACE_PATH, manifest: namespace }];
  if (signIns.length === 0) return base;
  const rules = asRules(permissionsFor({ features, resources }));
  return [
    ...base,
    ...(signIns.includes('credentials') ? serviceAccount() : []),
    ...(features.includes('workloads') ? staticPodSets() : []),
    ...CONFINEMENTS.filter(({ feature }) => features.includes(feature)).flatMap(policy),
    ...[...new Set(rules.map((rule) => rule.namespace))].flatMap((where) => role(where, rules, signIns)),
  ];
}
