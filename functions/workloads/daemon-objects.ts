// DaemonSets and their pods, as much as an upgrade reads of them, and where the controller would put a new pod.
import { z } from 'zod';
import {
  expressionsSchema,
  meets,
  selectorSchema,
  selects,
  textMapSchema,
} from '../../lib/protocol/workloads/placement.ts';
import type { NodeView } from './nodes.ts';

export const HASH_LABEL = 'controller-revision-hash';

const count = z.number().default(0);
const termsSchema = z.array(z.object({ matchExpressions: expressionsSchema, matchFields: expressionsSchema }));
const affinitySchema = z
  .object({
    nodeAffinity: z
      .object({
        requiredDuringSchedulingIgnoredDuringExecution: z.object({ nodeSelectorTerms: termsSchema }).optional(),
      })
      .optional(),
  })
  .transform(({ nodeAffinity }) => nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms)
  .optional();

const conditionsSchema = z
  .array(
    z.object({
      type: z.string(),
      status: z.string(),
      reason: z.string().optional(),
      message: z.string().optional(),
      lastTransitionTime: z.string().nullish(),
    }),
  )
  .default([]);

const ownedSchema = z.object({
  labels: textMapSchema,
  ownerReferences: z.array(z.object({ uid: z.string() })).default([]),
});

const tolerationSchema = z.object({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
});

export const daemonSetSchema = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string().optional(),
    generation: count,
    annotations: textMapSchema,
    deletionTimestamp: z.string().optional(),
  }),
  spec: z.object({
    selector: selectorSchema,
    minReadySeconds: count,
    updateStrategy: z.object({
      type: z.string(),
      rollingUpdate: z.object({ maxUnavailable: z.union([z.number(), z.string()]).default(1) }).prefault({}),
    }),
    template: z.object({
      metadata: z.object({ annotations: textMapSchema }),
      spec: z.object({
        nodeName: z.string().optional(),
        nodeSelector: textMapSchema,
        affinity: affinitySchema,
        hostNetwork: z.boolean().optional(),
        tolerations: z.array(tolerationSchema).default([]),
      }),
    }),
  }),
  status: z.object({
    observedGeneration: count,
    currentNumberScheduled: count,
    updatedNumberScheduled: count,
    numberMisscheduled: count,
    numberUnavailable: count,
    conditions: conditionsSchema,
  }),
});
export type DaemonSet = z.infer<typeof daemonSetSchema>;

export const revisionSchema = z.object({
  metadata: ownedSchema,
  revision: z.number(),
  data: z
    .object({ spec: z.object({ template: z.unknown() }) })
    .optional()
    .catch(undefined),
});

/** The reasons for which a container waits that no patience will cure. */
const TROUBLE = /BackOff$|^Err|Error$|^Invalid/;
/** One node's word for it goes into the offer on every other. */
const LONGEST_TROUBLE = 100;
const statusesSchema = z
  .array(
    z.object({ state: z.object({ waiting: z.object({ reason: z.string().default('') }).optional() }).prefault({}) }),
  )
  .default([]);

export const daemonPodSchema = z
  .object({
    metadata: ownedSchema.extend({
      name: z.string(),
      uid: z.string(),
      creationTimestamp: z.string(),
      deletionTimestamp: z.string().optional(),
    }),
    spec: z.object({ nodeName: z.string().optional(), affinity: affinitySchema }),
    status: z.object({
      conditions: conditionsSchema,
      containerStatuses: statusesSchema,
      initContainerStatuses: statusesSchema,
    }),
  })
  .transform(({ metadata, spec, status }) => {
    const [ready, containers] = ['Ready', 'ContainersReady'].map((wanted) => {
      const condition = status.conditions.find(({ type }) => type === wanted);
      const since = Date.parse(condition?.lastTransitionTime ?? metadata.creationTimestamp);
      return { holds: condition?.status === 'True', since };
    });
    return {
      name: metadata.name,
      uid: metadata.uid,
      owners: metadata.ownerReferences.map(({ uid }) => uid),
      hash: metadata.labels[HASH_LABEL],
      // Until it is scheduled, its node is only in the affinity that the controller gave it.
      node: spec.nodeName ?? spec.affinity?.[0]?.matchFields[0]?.values[0],
      leaving: metadata.deletionTimestamp !== undefined,
      readySince: ready?.holds ? ready.since : undefined,
      /** By kubelet's own word. Kubernetes calls the pods of a silent node unready, though they may well work. */
      downSince: containers?.holds ? undefined : containers?.since,
      trouble: [...status.initContainerStatuses, ...status.containerStatuses]
        .map(({ state }) => state.waiting?.reason)
        .find((reason) => reason && TROUBLE.test(reason))
        ?.slice(0, LONGEST_TROUBLE),
    };
  });
export type DaemonPod = z.infer<typeof daemonPodSchema>;

export function daemonWorkload({ metadata: { namespace, name } }: DaemonSet) {
  return { kind: 'DaemonSet', namespace, name } as const;
}

export function isMeantFor({ spec }: DaemonSet, { name, labels }: NodeView): boolean {
  const { nodeName = name, nodeSelector, affinity } = spec.template.spec;
  const isAffine = affinity?.some(
    ({ matchExpressions, matchFields }) =>
      matchExpressions.length + matchFields.length > 0 &&
      meets(matchExpressions, labels) &&
      meets(matchFields, { 'metadata.name': name }),
  );
  return (
    nodeName === name && selects({ matchLabels: nodeSelector, matchExpressions: [] }, labels) && isAffine !== false
  );
}

const ALWAYS_TOLERATED = ['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'];

/** The key of a taint that leaves a running pod be, and would keep its successor off the node. */
export function barringTaint({ spec }: DaemonSet, { taints }: NodeView): string | undefined {
  const { tolerations, hostNetwork } = spec.template.spec;
  const given = [...ALWAYS_TOLERATED, ...(hostNetwork ? ['network-unavailable'] : [])];
  return taints.find(
    (taint) =>
      taint.effect !== 'PreferNoSchedule' &&
      !given.some((key) => taint.key === `node.kubernetes.io/${key}`) &&
      !tolerations.some(
        ({ key, operator, value = '', effect }) =>
          (!effect || effect === taint.effect) &&
          (!key || key === taint.key) &&
          (operator === 'Exists' || value === (taint.value ?? '')),
      ),
  )?.key;
}
