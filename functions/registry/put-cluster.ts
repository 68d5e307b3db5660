// Adds a cluster to the fleet, or changes one that is there.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { qualifiedName } from '../../lib/kube/resources.ts';
import type { ClusterRequest, ClusterResult } from '../../lib/operator/clusters.ts';
import { checkedFeatures, defaultFeatures, type Feature } from '../../lib/operator/features.ts';
import { identityConflict } from '../../lib/operator/onboarding/cluster-identity.ts';
import { DEFAULT_GRACE_SECONDS } from '../../lib/protocol/timing.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { deployNow } from '../deployer/schedule.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import type { Item, Table } from '../platform/table.ts';
import { checkAccess } from './check-access.ts';
import { credentialsSecret, credentialsText, hasCredentials } from './cluster-access.ts';
import { followUp, followUpsOf } from './follow-ups.ts';
import { CLUSTERS, type Cluster, POOLS, poolKey } from './items.ts';
import { clusterBeingRemoved } from './lookup.ts';
import { clusterView } from './views.ts';

async function featuresOf(table: Table, before: Cluster | undefined, request: ClusterRequest): Promise<Feature[]> {
  const dialOut = !request.connection;
  const kept = dialOut ? undefined : before?.features;
  const features = checkedFeatures(request.features ?? kept ?? defaultFeatures(dialOut), dialOut);
  if (features.includes('pools')) return features;
  if (request.resources?.length) throw new InputError('Resources go into the feed, which needs the feature "pools".');
  if (before && (await table.query(POOLS, { prefix: poolKey(before.name, ''), limit: 1 })).length > 0) {
    throw new Refusal(409, `Cluster "${before.name}" has pools, so it needs the feature "pools". Remove them first.`);
  }
  return features;
}

/** Nothing is left undefined, so that the result can be compared with what was stored. */
async function declare(
  platform: Platform,
  name: string,
  before: Cluster | undefined,
  request: ClusterRequest,
  signal: AbortSignal,
): Promise<Cluster> {
  const { connection, eks, kubeSystemUid = before?.kubeSystemUid, podsApiServer = before?.podsApiServer } = request;
  const { server, ca, serverName } = connection ?? {};
  const features = await featuresOf(platform.table, before, request);
  const names = request.resources ?? before?.resources.map(qualifiedName) ?? [];
  return {
    name,
    uid: before?.uid ?? randomUUID(),
    ...(server && { server }),
    ...(eks && { eks: { ...eks, ...(ca && { ca }), ...(serverName && { serverName }) } }),
    ...(kubeSystemUid && { kubeSystemUid }),
    ...(podsApiServer && { podsApiServer }),
    features,
    labels: request.labels ?? before?.labels ?? {},
    graceSeconds: request.graceSeconds ?? before?.graceSeconds ?? DEFAULT_GRACE_SECONDS,
    resources: connection ? await checkAccess(platform, { connection, eks, features, names }, signal) : [],
    createdAt: before?.createdAt ?? platform.now(),
  };
}

async function store(
  platform: Platform,
  read: Item<Cluster> | undefined,
  declared: Cluster,
  { connection }: ClusterRequest,
  signal: AbortSignal,
): Promise<ClusterResult['outcome']> {
  const { table, secrets } = platform;
  const { name } = declared;
  const before = read?.value;
  const credentials = connection ? credentialsText(connection) : '';
  const newCredentials =
    hasCredentials(declared) && (!before || (await secrets.get(credentialsSecret(before))) !== credentials);
  if (!newCredentials && isDeepStrictEqual(before, declared)) return 'unchanged';

  // The item goes first, so that there is never a secret that no item leads to.
  const followUps = followUpsOf(before, declared, newCredentials);
  const written = await table.put(CLUSTERS, name, { ...declared, followUps }, read);
  if (!written) throw new Refusal(503, `Cluster "${name}" was changed by someone else meanwhile. Repeat this.`);
  if (newCredentials) await secrets.put(credentialsSecret(declared), credentials);
  await followUp(platform, written.value, signal);
  if (!(await table.put(CLUSTERS, name, declared, written))) {
    // A later change has taken over the follow-ups. A removal may have come too early to see the secret.
    const current = (await table.get(CLUSTERS, name))?.value;
    if (current?.uid !== declared.uid || current.removing) {
      await secrets.delete(credentialsSecret(declared));
      throw clusterBeingRemoved(name);
    }
  }
  return followUps.includes('announce') ? 'created' : 'changed';
}

export async function putCluster(
  platform: Platform,
  name: string,
  request: ClusterRequest,
  signal: AbortSignal,
): Promise<ClusterResult> {
  const identity = { name, server: request.connection?.server, kubeSystemUid: request.kubeSystemUid };
  const read = await platform.table.get(CLUSTERS, name);
  if (read?.value.removing) throw clusterBeingRemoved(name);
  const comparable = identity.server || identity.kubeSystemUid ? await platform.table.query(CLUSTERS) : [];
  const conflict = identityConflict(
    identity,
    comparable.map(({ value }) => value),
  );
  if (conflict) throw new Refusal(409, `${conflict} Check the name, or remove that cluster first.`);

  const declared = await declare(platform, name, read?.value, request, signal);
  const outcome = await store(platform, read, declared, request, signal);
  // Even if nothing changed here, the operator may just have mended what stopped the deployer.
  await deployNow(platform, declared);
  return { outcome, cluster: clusterView(declared) };
}
