// Confines the functions' writes where RBAC cannot. "Patch pods" would let them run any image, "patch nodes" evict
// any pod, and "create secrets" in kube-system make a token of any kind.
import { HELD_ANNOTATION, OPENYURT_POOL_LABEL, POOL_LABEL, RELAYED_TAINT } from '../../protocol/names.ts';
import { UPGRADED_CONDITION } from '../../protocol/workloads/offers.ts';
import type { Feature } from '../features.ts';

export interface Confinement {
  /** Ends the policy's name. */
  readonly name: string;
  /** The one that grants the right which this confines. */
  readonly feature: Feature;
  readonly rule: {
    readonly apiGroups: readonly string[];
    readonly resources: readonly string[];
    readonly operations: readonly string[];
  };
  /** Without one, it holds everywhere. */
  readonly namespace?: string;
  /** Completes "Rockpool may only ...". */
  readonly purpose: string;
  /** CEL expressions, which must all hold. */
  readonly conditions: readonly string[];
}

const oneOf = (...keys: readonly string[]): string => `key in [${keys.map((key) => `'${key}'`).join(', ')}]`;

/** The map or object at a path is as it was, but for the keys that pass a test. Fields newer than this code count too. */
function sameBut(path: string, isFree: string): string {
  const [now, before] = ['object', 'oldObject'].map((root) => `dyn(${root}).${path}.orValue({})`);
  const kept = `${before}.all(key, ${isFree} || key in ${now})`;
  return `${kept} && ${now}.all(key, ${isFree} || (key in ${before} && ${now}[key] == ${before}[key]))`;
}

/** The list at a path holds what it did, but for the items that pass a test. */
function sameItemsBut(path: string, isFree: string): string {
  const [now, before] = ['object', 'oldObject'].map((root) => `${root}.${path}.orValue([])`);
  return `${now}.all(item, ${isFree} || item in ${before}) && ${before}.all(item, ${isFree} || item in ${now})`;
}

/** The API server itself changes the first three in any update. */
function sameMetadataBut(...fields: readonly string[]): string {
  return sameBut('?metadata', oneOf('generation', 'managedFields', 'resourceVersion', ...fields));
}

const OURS = "key.startsWith('rockpool.dev/')";
const BOOTSTRAP_TOKEN = "'bootstrap.kubernetes.io/token'";
/** What `kubeadm token create` gives a token, and all that joining needs. */
const JOINING_GROUP = Buffer.from('system:bootstrappers:kubeadm:default-node-token').toString('base64');

export const CONFINEMENTS: readonly Confinement[] = [
  {
    name: 'nodes',
    feature: 'pools',
    rule: { apiGroups: [''], resources: ['nodes', 'nodes/status'], operations: ['UPDATE'] },
    purpose: "change its own labels, annotations and taint on a Node, and the Node's Ready condition",
    conditions: [
      sameMetadataBut('labels', 'annotations'),
      sameBut('metadata.?labels', `${OURS} || key == '${OPENYURT_POOL_LABEL}'`),
      sameBut('metadata.?annotations', OURS),
      sameBut('?spec', oneOf('taints')),
      sameItemsBut('?spec.?taints', `(item.key == '${RELAYED_TAINT}' && item.effect == 'NoSchedule')`),
      sameBut('?status', oneOf('conditions')),
      sameItemsBut('?status.?conditions', "item.type == 'Ready'"),
    ],
  },
  {
    name: 'leases',
    feature: 'pools',
    rule: { apiGroups: ['coordination.k8s.io'], resources: ['leases'], operations: ['UPDATE'] },
    namespace: 'kube-node-lease',
    purpose: 'renew a Lease',
    conditions: [sameMetadataBut(), sameBut('?spec', oneOf('renewTime'))],
  },
  {
    name: 'pods',
    feature: 'holds',
    rule: { apiGroups: [''], resources: ['pods'], operations: ['UPDATE'] },
    purpose: `change a pod's tolerations, and its annotation ${HELD_ANNOTATION}`,
    conditions: [
      sameMetadataBut('annotations'),
      sameBut('metadata.?annotations', oneOf(HELD_ANNOTATION)),
      sameBut('?spec', oneOf('tolerations')),
    ],
  },
  {
    name: 'node-removal',
    feature: 'node-removal',
    rule: { apiGroups: [''], resources: ['nodes'], operations: ['DELETE'] },
    purpose: 'delete a Node that is in a pool',
    conditions: [`'${POOL_LABEL}' in oldObject.metadata.?labels.orValue({})`],
  },
  {
    name: 'daemon-deletion',
    feature: 'workloads',
    rule: { apiGroups: [''], resources: ['pods'], operations: ['DELETE'] },
    purpose: 'delete a pod that a DaemonSet will replace, and not by force',
    conditions: [
      "oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.apiVersion == 'apps/v1' && " +
        "owner.kind == 'DaemonSet' && owner.?controller.orValue(false))",
      // The API server itself shortens the grace period to nothing for a pod that has ended, or that asks for none.
      'request.options.?gracePeriodSeconds.orValue(1) > 0 || ' +
        'oldObject.spec.?terminationGracePeriodSeconds.orValue(1) == 0 || ' +
        "oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed']",
    ],
  },
  {
    name: 'daemon-status',
    feature: 'workloads',
    rule: { apiGroups: ['apps'], resources: ['daemonsets/status'], operations: ['UPDATE'] },
    purpose: `change a DaemonSet's condition ${UPGRADED_CONDITION}`,
    conditions: [
      sameMetadataBut(),
      sameBut('?status', oneOf('conditions')),
      sameItemsBut('?status.?conditions', `item.type == '${UPGRADED_CONDITION}'`),
    ],
  },
  {
    name: 'events',
    feature: 'workloads',
    rule: { apiGroups: [''], resources: ['events'], operations: ['CREATE'] },
    purpose: 'record an Event in its own name, about a DaemonSet or a StaticPodSet',
    conditions: [
      "object.?source.?component.orValue('') == 'rockpool'",
      "object.involvedObject.?kind.orValue('') in ['DaemonSet', 'StaticPodSet']",
    ],
  },
  {
    name: 'new-tokens',
    feature: 'kubeadm',
    rule: { apiGroups: [''], resources: ['secrets'], operations: ['CREATE'] },
    namespace: 'kube-system',
    purpose: "create a bootstrap token that expires, in kubeadm's group for joining nodes",
    conditions: [
      `object.type == ${BOOTSTRAP_TOKEN}`,
      "object.?data[?'expiration'].orValue('') != ''",
      `object.?data[?'auth-extra-groups'].orValue('') == '${JOINING_GROUP}'`,
    ],
  },
  {
    name: 'old-tokens',
    feature: 'kubeadm',
    rule: { apiGroups: [''], resources: ['secrets'], operations: ['DELETE'] },
    namespace: 'kube-system',
    purpose: 'delete a Secret that is a bootstrap token',
    conditions: [`oldObject.type == ${BOOTSTRAP_TOKEN}`],
  },
];
