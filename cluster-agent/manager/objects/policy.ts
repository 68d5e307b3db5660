// What an object's kind and annotations allow: when it is applied, and whether it may ever be deleted.

import { CRD } from '../../../lib/addons/kinds.ts';
import { isJsonList, type Json, valueAt } from '../../../lib/protocol/releases/json.ts';
import { annotationOf, groupKindOf, type Manifest } from '../../../lib/protocol/releases/manifest.ts';
import { lookUp } from '../../../lib/runtime/records.ts';
import { groupOf, type ObjectRef } from '../../kube/objects.ts';

type Type = Pick<ObjectRef, 'apiVersion' | 'kind'>;

export const JOB = 'Job.batch';
/** The manager sets this on an object that was there before it. */
export const ADOPTED_ANNOTATION = 'rockpool.dev/adopted';
const PRUNE_ANNOTATION = 'rockpool.dev/prune';

/** Applied in this order, and removed in the reverse. */
export const STAGES = ['definitions', 'accounts', 'settings', 'workloads', 'custom', 'registrations'] as const;
export type Stage = (typeof STAGES)[number];

const STAGE_OF_KIND: Readonly<Record<string, Stage>> = {
  Namespace: 'definitions',
  [CRD]: 'definitions',
  ServiceAccount: 'accounts',
  'Role.rbac.authorization.k8s.io': 'accounts',
  'ClusterRole.rbac.authorization.k8s.io': 'accounts',
  Pod: 'workloads',
  ReplicationController: 'workloads',
  'APIService.apiregistration.k8s.io': 'registrations',
};
const STAGE_OF_GROUP: Readonly<Record<string, Stage>> = {
  apps: 'workloads',
  batch: 'workloads',
  'admissionregistration.k8s.io': 'registrations',
};
const BUILT_IN_GROUP = /^[^.]*$|^(rbac\.authorization|networking|storage|scheduling|node|discovery)\.k8s\.io$/;

/** Deleting one of these takes users' objects or data with it. */
const PROTECTED = new Set(['Namespace', CRD, 'PersistentVolume', 'PersistentVolumeClaim']);

export function stageOf(type: Type): Stage {
  const group = groupOf(type.apiVersion);
  const byDefault = BUILT_IN_GROUP.test(group) ? 'settings' : 'custom';
  return lookUp(STAGE_OF_KIND, groupKindOf(type)) ?? lookUp(STAGE_OF_GROUP, group) ?? byDefault;
}

export function isCreateOnly(manifest: Manifest): boolean {
  return annotationOf(manifest, 'rockpool.dev/apply') === 'create-only';
}

/** Hardly any field of a Job can change, so a new one is the only way to update it. */
export function mayRecreate(manifest: Manifest): boolean {
  return (annotationOf(manifest, 'rockpool.dev/recreate') ?? String(groupKindOf(manifest) === JOB)) === 'true';
}

export function ignoresHealth(manifest: Manifest): boolean {
  return annotationOf(manifest, 'rockpool.dev/health') === 'ignore';
}

/** Why one of the manager's own objects must stay, if it must. */
export function reasonToKeep(object: Manifest): string | undefined {
  const told = annotationOf(object, PRUNE_ANNOTATION);
  if (told === 'true') return undefined;
  if (told !== undefined) return `its ${PRUNE_ANNOTATION} annotation is not "true"`;
  if (annotationOf(object, ADOPTED_ANNOTATION) === 'true') return 'it was there before its add-on';
  return PROTECTED.has(groupKindOf(object)) ? `a ${object.kind} is protected` : undefined;
}

/**
 * Whether, with no backend, this webhook would refuse the very objects that start one. Others are registered at
 * once, since some backends wait for their registration before they turn ready.
 */
export function couldLockOutBackend(manifest: Manifest): boolean {
  const listAt = (root: Json, key: string): readonly Json[] => {
    const value = valueAt(root, [key]);
    return isJsonList(value) ? value : [];
  };
  const vital = new Set<unknown>(['*', '', 'apps', 'batch']);
  return listAt(manifest, 'webhooks')
    .filter((webhook) => valueAt(webhook, ['failurePolicy']) !== 'Ignore')
    .flatMap((webhook) => listAt(webhook, 'rules'))
    .some((rule) => listAt(rule, 'apiGroups').some((group) => vital.has(group)));
}
