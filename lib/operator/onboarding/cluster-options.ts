// What an operator says about a cluster when adding it, however the cloud and the cluster then meet.
import { z } from 'zod';
import { clusterNameSchema } from '../../protocol/names.ts';
import { describeIssues, InputError } from '../../runtime/errors.ts';
import { type ClusterView, clusterRequestSchema, serverUrlSchema } from '../clusters.ts';
import { changedFeatures, checkedFeatures, defaultFeatures, FEATURES, type Feature } from '../features.ts';
import { type ClusterIdentity, identityConflict } from './cluster-identity.ts';

const { graceSeconds, labels, resources, podsApiServer } = clusterRequestSchema.shape;
const featuresSchema = z.array(z.enum(FEATURES)).optional();
const proxySchema = z.url({ protocol: /^http$/, error: 'not an http:// URL' });

const optionsSchema = z.object({
  name: clusterNameSchema,
  enable: featuresSchema,
  disable: featuresSchema,
  graceSeconds,
  labels,
  resources,
  /** Where the cloud finds the API server, if not where the administrator does. */
  server: serverUrlSchema.optional(),
  podsApiServer,
  /** On the updater's way to the cloud. It stays in the cluster, as it may hold a password. A null removes it. */
  proxy: proxySchema.nullish(),
});
/** What is left out keeps its value, if the cluster was added before. */
export type ClusterOptions = z.infer<typeof optionsSchema>;

export function checkedOptions(given: ClusterOptions): ClusterOptions {
  const { data, error } = optionsSchema.safeParse(given);
  if (error) throw new InputError(`Cannot add the cluster: ${describeIssues(error)}.`);
  return data;
}

/** It throws if an option is for a feature that the cluster will not have. */
export function featuresAfter(before: ClusterView | undefined, options: ClusterOptions, dialOut: boolean): Feature[] {
  const start = before && !dialOut ? before.features : defaultFeatures(dialOut);
  const features = checkedFeatures(changedFeatures(start, options), dialOut);
  if (options.resources?.length && !features.includes('pools')) {
    throw new InputError('Resources go into the feed, which needs the feature "pools".');
  }
  if ((options.proxy || options.podsApiServer) && !features.includes('addons')) {
    throw new InputError('A proxy and an address for pods are for the updater. Add --enable addons.');
  }
  return features;
}

export function requireOwnName(identity: ClusterIdentity, registered: readonly ClusterIdentity[]): void {
  const conflict = identityConflict(identity, registered);
  if (conflict) throw new InputError(`${conflict} Nothing was changed. Check the name and the kubeconfig.`);
}
