// What the fleet may do in a cluster. Each feature brings its own rights there, and takes them away when it goes.
import { InputError } from '../runtime/errors.ts';

export const FEATURES = ['pools', 'holds', 'node-removal', 'kubeadm', 'service-ranges', 'workloads', 'addons'] as const;
export type Feature = (typeof FEATURES)[number];

export const FEATURE_SUMMARIES: Readonly<Record<Feature, string>> = {
  pools: 'the feed, pool labels and relayed heartbeats',
  holds: 'keep the pods of a dark pool, and bound pods, from eviction',
  'node-removal': 'let "rockpool node remove" delete Nodes',
  kubeadm: 'make bootstrap tokens, so that "rockpool join" can run "kubeadm join"',
  'service-ranges': 'read its ServiceCIDRs, so that "rockpool network connect" needs no range by hand',
  workloads: 'upgrade static pods, and the DaemonSets that ask for it, around nodes that are offline',
  addons: 'install and repair the add-on updater',
};

export const DEFAULT_FEATURES: readonly Feature[] = ['pools', 'holds', 'node-removal'];
/** The others need a way in to the API server. */
const DIAL_OUT_FEATURES: readonly Feature[] = ['addons'];
const NEED_POOLS: readonly Feature[] = ['holds', 'node-removal', 'kubeadm', 'service-ranges', 'workloads'];

export function defaultFeatures(dialOut: boolean): readonly Feature[] {
  return dialOut ? DIAL_OUT_FEATURES : DEFAULT_FEATURES;
}

export function hasFeature(cluster: { readonly features: readonly Feature[] }, feature: Feature): boolean {
  return cluster.features.includes(feature);
}

/** Each once and in a fixed order. It throws if they make no sense together. */
export function checkedFeatures(given: readonly Feature[], dialOut: boolean): Feature[] {
  const features = FEATURES.filter((feature) => given.includes(feature));
  const unreachable = features.find((feature) => dialOut && !DIAL_OUT_FEATURES.includes(feature));
  if (unreachable) {
    throw new InputError(
      `The feature "${unreachable}" needs the cloud to reach the API server, so it cannot dial out.`,
    );
  }
  const orphan = features.find((feature) => NEED_POOLS.includes(feature) && !features.includes('pools'));
  if (orphan) throw new InputError(`The feature "${orphan}" needs the feature "pools". Enable both, or neither.`);
  if (features.length === 0) throw new InputError('A cluster needs a feature. Enable "pools" or "addons".');
  return features;
}

export interface FeatureChanges {
  readonly enable?: readonly Feature[];
  readonly disable?: readonly Feature[];
}

/** Disabling pools also disables what builds on them. */
export function changedFeatures(before: readonly Feature[], { enable = [], disable = [] }: FeatureChanges): Feature[] {
  const both = enable.find((feature) => disable.includes(feature));
  if (both) throw new InputError(`The feature "${both}" is both enabled and disabled. Choose one.`);
  const dropped = disable.includes('pools') ? [...disable, ...NEED_POOLS] : disable;
  return [...before.filter((feature) => !dropped.includes(feature)), ...enable];
}
