// The definition of the StaticPodSet resource. It has no namespace, since a static pod is root on its node.
import type { PlacedObject } from '../../addons/updater-objects.ts';
import { UPGRADE_MODES } from '../../protocol/workloads/offers.ts';
import { STATIC_POD_SETS } from '../../protocol/workloads/static-pod-set.ts';

const text = { type: 'string' };
const count = { type: 'integer' };
const textMap = { type: 'object', additionalProperties: text };
const open = { 'x-kubernetes-preserve-unknown-fields': true };

function object(properties: object, more: object = {}): object {
  return { type: 'object', properties, ...more };
}

function rules(...all: [rule: string, message: string][]): object {
  return { 'x-kubernetes-validations': all.map(([rule, message]) => ({ rule, message })) };
}

const containers = {
  type: 'array',
  items: object(
    { name: text, image: { ...text, minLength: 1 }, imagePullPolicy: text },
    { ...open, required: ['name', 'image'] },
  ),
};

const expression = object(
  {
    key: text,
    operator: { ...text, enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'] },
    values: { type: 'array', items: text },
  },
  { required: ['key', 'operator'] },
);

const template = object(
  {
    metadata: object(
      {
        namespace: { ...text, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$', default: 'kube-system' },
        labels: textMap,
        annotations: textMap,
      },
      { default: {} },
    ),
    spec: object(
      {
        containers: { ...containers, minItems: 1 },
        initContainers: containers,
        restartPolicy: { ...text, enum: ['Always'] },
      },
      { ...open, required: ['containers'] },
    ),
  },
  { required: ['spec'], description: 'The pod, which has the name of the set. Each change to it is a new revision.' },
);

const spec = object(
  {
    nodeSelector: object(
      { matchLabels: textMap, matchExpressions: { type: 'array', items: expression } },
      { description: 'Which nodes of the pools run the pod. {} is all of them.' },
    ),
    upgrade: {
      ...text,
      enum: UPGRADE_MODES,
      default: 'auto',
      description: 'With "approve", a running pod is replaced only by "rockpool upgrade" on its node.',
    },
    maxUnavailable: {
      'x-kubernetes-int-or-string': true,
      default: 1,
      pattern: '^([1-9][0-9]?|100)%$',
      minimum: 1,
      description: 'How many nodes change at once: a number, or a percentage of those that are reachable.',
    },
    minReadySeconds: { ...count, minimum: 1, default: 10, description: 'How long a new pod must stay healthy.' },
    progressDeadlineSeconds: {
      ...count,
      maximum: 3600,
      default: 300,
      description: 'How long it has to show that, before the old manifest is put back.',
    },
    adopt: { type: 'boolean', default: false, description: 'Whether to take over a manifest that is already there.' },
    template,
  },
  {
    required: ['nodeSelector', 'template'],
    ...rules([
      'self.progressDeadlineSeconds > self.minReadySeconds',
      'progressDeadlineSeconds must be more than minReadySeconds, or no pod could pass',
    ]),
  },
);

const status = object({
  observedGeneration: count,
  revision: text,
  nodes: count,
  updated: count,
  changedAt: text,
  changing: { type: 'array', items: text },
  conditions: {
    type: 'array',
    items: object({ type: text, status: text, reason: text, message: text, lastTransitionTime: text }),
  },
});

const ready = '.status.conditions[?(@.type=="Ready")]';
const columns = [
  { name: 'Nodes', type: 'integer', jsonPath: '.status.nodes' },
  { name: 'Updated', type: 'integer', jsonPath: '.status.updated' },
  { name: 'State', type: 'string', jsonPath: `${ready}.reason` },
  { name: 'Message', type: 'string', jsonPath: `${ready}.message` },
];

export function staticPodSetDefinition(): PlacedObject {
  const { group, resource: plural } = STATIC_POD_SETS;
  const name = `${plural}.${group}`;
  const openAPIV3Schema = object(
    {
      metadata: object({ name: { ...text, maxLength: 52, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' } }),
      spec,
      status,
    },
    { required: ['spec'] },
  );
  const version = {
    ...{ name: 'v1', served: true, storage: true },
    subresources: { status: {} },
    additionalPrinterColumns: columns,
    schema: { openAPIV3Schema },
  };
  return {
    path: `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`,
    manifest: {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'rockpool' } },
      spec: {
        group,
        scope: 'Cluster',
        names: { plural, singular: 'staticpodset', kind: 'StaticPodSet' },
        versions: [version],
      },
    },
  };
}
