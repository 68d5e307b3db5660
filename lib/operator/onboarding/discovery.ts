// Resolves the names of pool-scope resources against what an API server serves.
import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import { ENDPOINT_SLICES, qualifiedName, type Resource, resourceSchema, SERVICES } from '../../kube/resources.ts';
import { isSubdomain } from '../../kube/selectors.ts';
import { InputError } from '../../runtime/errors.ts';
import { MAX_ADDED_RESOURCES } from '../clusters.ts';

const ALWAYS_CARRIED = [SERVICES, ENDPOINT_SLICES];

const versionSchema = z.object({ version: z.string() });
const groupSchema = z.object({ versions: z.array(versionSchema), preferredVersion: versionSchema });

const servedSchema = z.object({
  resources: z.array(
    z.object({
      name: z.string(),
      singularName: z.string().default(''),
      shortNames: z.array(z.string()).default([]),
      kind: z.string(),
      namespaced: z.boolean(),
      verbs: z.array(z.string()),
    }),
  ),
});

/** The preferred one first. */
async function versionsOf(client: KubeClient, group: string, signal?: AbortSignal): Promise<Set<string>> {
  if (!group) return new Set(['v1']);
  const found = await client.find(`/apis/${group}`, groupSchema, { signal });
  return new Set(found && [found.preferredVersion, ...found.versions].map(({ version }) => version));
}

async function discover(client: KubeClient, given: string, signal?: AbortSignal): Promise<Resource> {
  const [word = '', ...rest] = given.split('.');
  const group = rest.join('.');
  for (const version of isSubdomain(given) ? await versionsOf(client, group, signal) : []) {
    const path = group ? `/apis/${group}/${version}` : `/api/${version}`;
    const { resources } = await client.get(path, servedSchema, { signal });
    const served = resources.find(({ name, singularName, shortNames }) =>
      [name, singularName, ...shortNames].includes(word),
    );
    if (!served) continue;
    if (!served.verbs.includes('list') || !served.verbs.includes('watch')) {
      throw new InputError(`The resource "${given}" cannot be listed and watched, so the feed cannot carry it.`);
    }
    return resourceSchema.parse({ ...served, group, version, plural: served.name });
  }
  throw new InputError(
    `The cluster serves no resource "${given}". Write the plural and its group, as "kubectl api-resources -o name" ` +
      'does: configmaps, deployments.apps.',
  );
}

/** Services and EndpointSlices, then the named resources, each once and in a fixed order. */
export async function resolveResources(
  client: KubeClient,
  names: readonly string[],
  signal?: AbortSignal,
): Promise<Resource[]> {
  const added = new Map<string, Resource>();
  for (const name of names.map((given) => given.toLowerCase())) {
    const carried = ALWAYS_CARRIED.find((resource) => name === resource.plural || name === qualifiedName(resource));
    const resource = carried ?? (await discover(client, name, signal));
    added.set(qualifiedName(resource), resource);
  }
  if (added.has('secrets')) {
    throw new InputError('The feed never carries Secrets, because every node gets all of it. Leave out "secrets".');
  }
  for (const resource of ALWAYS_CARRIED) added.delete(qualifiedName(resource));
  if (added.size > MAX_ADDED_RESOURCES) {
    throw new InputError(`A cluster may add ${MAX_ADDED_RESOURCES} resources to its feed, not ${added.size}.`);
  }
  return [...ALWAYS_CARRIED, ...[...added].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, resource]) => resource)];
}
