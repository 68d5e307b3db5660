// Gathers what shapes a release. Options outrank the facts file, and that outranks what the cluster says.
import { readFile, stat } from 'node:fs/promises';
import { z } from 'zod';
import { Nodes, readKubernetesVersion } from '../../cluster-agent/manager/facts.ts';
import type { Wanted } from '../../cluster-agent/manager/plan.ts';
import { STATUS } from '../../cluster-agent/state/status.ts';
import { TARGET } from '../../cluster-agent/state/target.ts';
import { quoted, suggestion } from '../../lib/addons/names.ts';
import { readSource } from '../../lib/addons/source.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { ProtocolError } from '../../lib/protocol/envelope.ts';
import { labelsSchema, POOL_LABEL, poolNameSchema } from '../../lib/protocol/names.ts';
import { scalarSchema } from '../../lib/protocol/releases/addon.ts';
import { type Release, readBundle } from '../../lib/protocol/releases/bundle.ts';
import { MAX_SIGNED_BYTES } from '../../lib/protocol/releases/signed-file.ts';
import { minorOf } from '../../lib/protocol/releases/versions.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';

export interface FactOptions {
  readonly facts?: string;
  readonly cluster?: string;
  readonly ingressDomain?: string;
  readonly value?: Readonly<Record<string, string>>;
  readonly nodes?: number;
  readonly kubernetes?: string;
}

const valuesSchema = z.record(z.string(), scalarSchema);
const poolSchema = z.strictObject({
  name: poolNameSchema,
  labels: labelsSchema.default({}),
  values: valuesSchema.default({}),
});
export const factsSchema = z.strictObject({
  name: z.string().optional(),
  ingressDomain: z.string().optional(),
  values: valuesSchema.optional(),
  addons: z.record(z.string(), z.boolean()).optional(),
  pools: z
    .array(poolSchema)
    .refine((pools) => new Set(pools.map(({ name }) => name)).size === pools.length, {
      error: 'a pool is listed twice',
    })
    .optional(),
});

export type Known = Omit<Wanted, 'release'>;

/** A bundle's signature is not checked: whoever runs this has chosen the file. */
export async function readRelease(path: string): Promise<Release> {
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile()) return readSource(path);
  try {
    if (found.size > MAX_SIGNED_BYTES) throw new ProtocolError('it is too large');
    return readBundle(await readFile(path));
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    throw new InputError(
      `${path} is not a bundle: ${error.message}. Give a bundle, or the folder that holds release.yaml.`,
    );
  }
}

/** With no fleet to tell of pools, they are those that nodes are labelled with. */
export async function askCluster(client: KubeClient, signal: AbortSignal): Promise<Known> {
  const kubernetesVersion = await readKubernetesVersion(client, signal);
  const nodes = await new Nodes(client).read(signal);
  const target = await TARGET.read(client, signal);
  const nodeCount = (target && (await STATUS.read(client, signal))?.nodeCount) ?? nodes.length;
  const labelled = [...new Set(nodes.flatMap(({ labels }) => labels[POOL_LABEL] || []))].sort();
  const pools = target?.pools ?? labelled.map((name) => ({ name, labels: {}, values: {} }));
  return {
    cluster: { name: 'local', ...target?.cluster, kubernetesVersion, nodeCount },
    values: target?.values,
    switches: target?.switches,
    pools: pools.map(({ name, labels, values }) => ({ name, labels, values })),
  };
}

export function requireNames(what: string, given: readonly string[], known: readonly string[]): void {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new InputError(`There is no ${what} ${quoted(unknown)}. ${suggestion(unknown, known)}`);
}

export async function wantedFor(release: Release, options: FactOptions, known?: Known): Promise<Wanted> {
  const file = options.facts ? await readUserFile(options.facts, factsSchema) : {};
  if (options.kubernetes && !minorOf(options.kubernetes)) {
    throw new InputError(`${quoted(options.kubernetes)} is not a Kubernetes version. Write one such as v1.34.3.`);
  }
  requireNames(
    'add-on',
    Object.keys(file.addons ?? {}),
    release.addons.map(({ name }) => name),
  );
  requireNames(
    'value',
    Object.keys(options.value ?? {}),
    release.addons.flatMap(({ values }) => Object.keys(values)),
  );
  const cluster = {
    name: options.cluster ?? file.name ?? known?.cluster.name ?? 'local',
    ingressDomain: options.ingressDomain ?? file.ingressDomain ?? known?.cluster.ingressDomain,
    kubernetesVersion: options.kubernetes ?? known?.cluster.kubernetesVersion ?? `v${minorOf(release.version)}.0`,
    nodeCount: options.nodes ?? known?.cluster.nodeCount ?? 1,
  };
  return {
    release,
    cluster,
    values: { ...known?.values, ...file.values, ...options.value },
    switches: { ...known?.switches, ...file.addons },
    pools: file.pools ?? known?.pools ?? [],
  };
}
