// Fills a template's holes. A value is set in the parsed object, so no value can add a field or an object.
import { createHash } from 'node:crypto';
import type { Addon, Hole, Reference, Scalar, Steps, Template } from '../protocol/releases/addon.ts';
import { type Manifest, withField } from '../protocol/releases/manifest.ts';
import { minorOf } from '../protocol/releases/versions.ts';
import { InputError } from '../runtime/errors.ts';
import { lookUp } from '../runtime/records.ts';
import { admit, refusal } from './declarations.ts';

/** A CronJob's name, or a StatefulSet's, can be no longer. */
const MAX_COPY_NAME = 52;

export interface ClusterFacts {
  readonly name: string;
  readonly ingressDomain?: string;
  /** As the API server gives it, such as `v1.34.3+k3s1`. */
  readonly kubernetesVersion: string;
  readonly nodeCount: number;
}

export const CLUSTER_FACTS: Readonly<Record<string, (cluster: ClusterFacts) => Scalar | undefined>> = {
  name: ({ name }) => name,
  ingressDomain: ({ ingressDomain }) => ingressDomain || undefined,
  kubernetesVersion: ({ kubernetesVersion }) => kubernetesVersion,
  kubernetesMinor: ({ kubernetesVersion }) => minorOf(kubernetesVersion),
  nodeCount: ({ nodeCount }) => nodeCount,
};

/** The operator's. Each is checked against the declaration of the add-on that uses it. */
export type Values = Readonly<Record<string, unknown>>;

export interface Filling {
  readonly addon: Addon;
  readonly version: string;
  readonly cluster: ClusterFacts;
  readonly values: Values;
  /** Those that users set, already admitted. */
  readonly parameters: Readonly<Record<string, Scalar>>;
  readonly pool?: { readonly name: string; readonly values: Values };
}

function sizeFor(steps: Steps, nodeCount: number): Scalar | undefined {
  return steps.findLast(({ nodes }) => nodes <= nodeCount)?.value;
}

/** The name of a pool's copy of an object. Changing this would recreate every copy in every fleet. */
export function copyName(name: string, pool: string): string {
  const whole = `${name}-${pool}`;
  if (whole.length <= MAX_COPY_NAME) return whole;
  const hash = createHash('sha256').update(`${name}/${pool}`).digest('hex').slice(0, 10);
  return `${whole.slice(0, MAX_COPY_NAME - hash.length - 1).replace(/[-.]+$/, '')}-${hash}`;
}

function operatorValue(name: string, { addon, values, pool }: Filling): Scalar | undefined {
  const declaration = lookUp(addon.values, name);
  const ofPool = lookUp(pool?.values, name) ?? undefined;
  const given = ofPool ?? lookUp(values, name) ?? undefined;
  if (!declaration || given === undefined) return declaration?.default;
  const value = admit(declaration, given);
  if (value !== undefined) return value;
  throw new InputError(
    `the ${ofPool === undefined ? 'cluster' : 'pool'}'s value "${name}" ${refusal(declaration, given)}`,
  );
}

function find({ scope, name }: Reference, filling: Filling): Scalar | undefined {
  const { addon, cluster, pool } = filling;
  switch (scope) {
    case 'cluster':
      return lookUp(CLUSTER_FACTS, name)?.(cluster);
    case 'release':
      return filling.version;
    case 'pool':
      return pool?.name;
    case 'names':
      return pool && copyName(name, pool.name);
    case 'values':
      return operatorValue(name, filling);
    case 'sizes':
      return sizeFor(lookUp(addon.sizes, name) ?? [], cluster.nodeCount);
    case 'parameters':
      return lookUp(filling.parameters, name) ?? lookUp(addon.parameters, name)?.default;
  }
}

/** Escapes too what JSON leaves raw, and YAML would take for a line break or refuse. */
function jsonScalar(value: Scalar): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}

function resolve(reference: Reference, filling: Filling): Scalar {
  const { scope, name, filter } = reference;
  const value = find(reference, filling);
  if (value === undefined) {
    const owner = filling.pool && scope === 'values' ? 'the pool or the cluster' : 'the cluster';
    throw new InputError(`it needs ${scope}.${name}, which is not set. The fleet's operator must set it for ${owner}`);
  }
  if (filter === 'json') return jsonScalar(value);
  if (filter === 'base64') return Buffer.from(String(value)).toString('base64');
  return filter === 'text' ? String(value) : value;
}

function contentOf({ parts, as }: Hole, filling: Filling): Scalar {
  const pieces = parts.map((part) => {
    if (typeof part === 'string') return part;
    const value = resolve(part, filling);
    // kubelet reads `$$` as `$`, so the container gets the value as given, and never another variable's.
    return as === 'env' ? String(value).replace(/\$(?=[$(])/g, '$$$$') : value;
  });
  return as === 'value' ? (pieces[0] ?? '') : pieces.join('');
}

/** Throws an `InputError` for a value that is missing or out of bounds. The result shares parts with the template. */
export function fill({ manifest, holes }: Template, filling: Filling): Manifest {
  return holes.reduce((filled, hole) => withField(filled, hole.path, contentOf(hole, filling)), manifest);
}
