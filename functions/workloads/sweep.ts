// The sweep's part in upgrading DaemonSets and static pods. With nothing to do it costs two small lists.
import { randomInt } from 'node:crypto';
import { ignoreNotFound, type KubeClient } from '../../lib/kube/client.ts';
import { hasFeature } from '../../lib/operator/features.ts';
import { offerKey, type Workload, workloadId } from '../../lib/protocol/workloads/offers.ts';
import { STATIC_POD_SETS_PATH } from '../../lib/protocol/workloads/static-pod-set.ts';
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';
import type { Platform } from '../platform/ports.ts';
import type { Sightings } from '../pools/sightings.ts';
import type { Cluster, Pool } from '../registry/items.ts';
import { type DaemonSet, daemonSetSchema, daemonWorkload } from './daemon-objects.ts';
import { DAEMON_SETS_PATH, reconcileDaemonSet } from './daemon-sets.ts';
import { ridersIn } from './metered.ts';
import { Nodes } from './nodes.ts';
import type { Pass } from './progress.ts';
import { reconcileStaticPodSet, staticWorkload, storedSetSchema } from './static-pod-sets.ts';

/** Beyond these, a node's news waits for the next sweep's list. */
const MOST_WATCHED = 20;
const PASSES_PER_SWEEP = 8;
const LONGEST_PAUSE_MS = 5000;

export interface PassResult {
  /** Defined while some upgrade is under way. */
  readonly watch: readonly string[] | undefined;
  /** One workload's trouble stops no other. */
  readonly errors: readonly Error[];
}

type Due = readonly string[] | undefined;

/** A sweep may run out of time, and the next must not leave out the same ones. */
function fromAnywhere<T>(sets: readonly T[]): T[] {
  const first = randomInt(Math.max(1, sets.length));
  return [...sets.slice(first), ...sets.slice(0, first)];
}

/** `seen` is what earlier passes of the same sweep made of each version of a DaemonSet. */
export async function passOver(pass: Pass, seen = new Map<string | undefined, Due>()): Promise<PassResult> {
  const { client, nodes, signal } = pass;
  // Its status changes with its pods, so while it stays the same their long list is not read again.
  const ifChanged = async (set: DaemonSet): Promise<Due> => {
    const version = set.metadata.resourceVersion;
    if (!seen.has(version)) seen.set(version, await reconcileDaemonSet(pass, set));
    return seen.get(version);
  };
  const errors: Error[] = [];
  let watch: string[] | undefined;
  const attempt = async (workload: Workload, reconciling: Promise<Due>): Promise<void> => {
    const due = await reconciling.catch(
      (cause: unknown) => void errors.push(new Error(workloadId(workload), { cause })),
    );
    if (due) watch = [...(watch ?? []), ...due.slice(0, MOST_WATCHED)];
  };

  // DaemonSets come last, since their lists of pods can take all the time that a sweep has.
  const staticPodSets =
    (await client.list(STATIC_POD_SETS_PATH, storedSetSchema, { signal }).catch(ignoreNotFound)) ?? [];
  for (const set of fromAnywhere(staticPodSets)) await attempt(staticWorkload(set), reconcileStaticPodSet(pass, set));
  const daemonSets = await client.list(DAEMON_SETS_PATH, daemonSetSchema, { signal });
  const keys = [...staticPodSets.map(staticWorkload), ...daemonSets.map(daemonWorkload)].map(offerKey);
  await nodes.keepOnly(new Set(keys), signal).catch((cause: unknown) => {
    errors.push(new Error('the offers of workloads that are gone', { cause }));
  });
  for (const set of fromAnywhere(daemonSets)) await attempt(daemonWorkload(set), ifChanged(set));
  return { watch, errors };
}

export interface SweptCluster {
  readonly cluster: Pick<Cluster, 'name' | 'features' | 'graceSeconds'>;
  readonly pools: readonly Pool[];
  readonly client: KubeClient;
  /** The sweep's own, or undefined if the API server did not answer. */
  readonly sightings: Sightings | undefined;
}

/** It stays for most of the minute while an upgrade is under way, or each node would take a minute. It never throws. */
export async function sweepWorkloads(
  platform: Pass['platform'] & Pick<Platform, 'table'>,
  { cluster, pools, client, sightings }: SweptCluster,
  signal: AbortSignal,
): Promise<void> {
  if (!sightings || !hasFeature(cluster, 'workloads')) return;
  const warn = (err: unknown): void =>
    platform.log.warn({ cluster: cluster.name, err }, 'could not upgrade a workload');
  const pauseMs = Math.min(LONGEST_PAUSE_MS, cluster.graceSeconds * 100);
  const until = monotonicNow() + pauseMs * PASSES_PER_SWEEP;
  const seen = new Map<string | undefined, Due>();
  try {
    const nodes = await Nodes.of(client, platform.now, sightings, ridersIn(platform, cluster, pools));
    const pass = { platform, cluster: cluster.name, client, nodes, signal };
    for (;;) {
      const { watch, errors } = await passOver(pass, seen);
      errors.forEach(warn);
      if (!watch || monotonicNow() + pauseMs > until) return;
      await sleep(pauseMs, signal);
      await nodes.lookAgain(watch, signal);
    }
  } catch (error) {
    if (!signal.aborted) warn(error);
  }
}
