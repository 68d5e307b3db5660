// What operators declare about clusters: their ranges, which are connected, and where the overlay lies.
import { isDeepStrictEqual } from 'node:util';
import type { ClusterRanges, NetworkChange } from '../../lib/operator/network.ts';
import { type Cidr, mergeRanges, spanOf } from '../../lib/protocol/network/ranges.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { updateItem } from '../platform/table.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import { CLUSTERS, type Cluster } from '../registry/items.ts';
import { requireActiveCluster, requireFeature } from '../registry/lookup.ts';
import { BLOCK_SIZE, countBlocks, readOverlayRange } from './blocks.ts';
import { claimsOf, OVERLAY_OWNER, podsOfCluster, servicesOfCluster } from './claims.ts';
import { DECLARATIONS, type Declaration, declarationOf, FLEET_KEY, HEADS, OVERLAY } from './items.ts';
import { claimsIn, knownClaims, refuseOverlap, refuseOverlay } from './overlaps.ts';
import { serviceRangesOf } from './ranges.ts';
import { surveyCluster } from './survey.ts';
import { networksDue, redraw } from './turns.ts';

async function readDeclaration({ table }: Platform, cluster: Cluster): Promise<Declaration> {
  return declarationOf((await table.get(DECLARATIONS, cluster.name))?.value, cluster);
}

async function declare(
  platform: Platform,
  cluster: Cluster,
  change: (now: Declaration) => Declaration,
): Promise<boolean> {
  let changed = false;
  await updateItem(platform.table, DECLARATIONS, cluster.name, (stored) => {
    const current = declarationOf(stored, cluster);
    const next = change(current);
    changed = !isDeepStrictEqual(current, next);
    return changed ? next : undefined;
  });
  await redraw(platform, cluster.name);
  return changed;
}

const outcomeOf = (...changed: boolean[]): NetworkChange => ({
  outcome: changed.includes(true) ? 'changed' : 'unchanged',
});

export async function setRanges(platform: Platform, name: string, given: ClusterRanges): Promise<NetworkChange> {
  const cluster = await requireActiveCluster(platform.table, name);
  requireFeature(cluster, 'pools');
  const withGiven = (current: Declaration): Declaration => ({
    ...current,
    podRanges: mergeRanges(given.podRanges ?? current.podRanges),
    serviceRanges: mergeRanges(given.serviceRanges ?? current.serviceRanges),
  });
  const next = withGiven(await readDeclaration(platform, cluster));
  const pods = claimsOf(podsOfCluster(name), next.podRanges);
  const services = claimsOf(servicesOfCluster(name), next.serviceRanges);
  refuseOverlap(pods, services, 'Correct one of them.');
  await refuseOverlay(platform, [...pods, ...services]);
  const others = await knownClaims(
    platform,
    next.connections.map((other) => other.cluster),
  );
  refuseOverlap([...pods, ...services], others, 'Correct it, or disconnect the clusters first.');
  return outcomeOf(await declare(platform, cluster, withGiven));
}

/** A cluster that is about to be connected: its ranges as they are now, and those of the clusters that it reaches. */
async function sideOf(platform: Platform, name: string, partner: string, signal: AbortSignal) {
  const cluster = await requireActiveCluster(platform.table, name);
  requireFeature(cluster, 'pools');
  const declaration = await readDeclaration(platform, cluster);
  const survey = await new ClusterAccess(platform)
    .client(cluster)
    .then((client) => surveyCluster(client, cluster, signal))
    .catch((error: unknown) => {
      throw new Refusal(422, `Cannot read the ranges of cluster "${name}": ${messageOf(error)}.`);
    });
  const serviceRanges = serviceRangesOf(declaration, survey);
  if (serviceRanges.length === 0) {
    throw new Refusal(
      409,
      `The Service range of cluster "${name}" is not known. Give it with "rockpool network set --cluster ${name} ` +
        '--service-ranges RANGE", or from Kubernetes 1.33 on, enable the feature "service-ranges".',
    );
  }
  const podRanges = mergeRanges([...declaration.podRanges, ...survey.nodes.flatMap(({ pods }) => pods)]);
  const others = declaration.connections.map((other) => other.cluster).filter((other) => other !== partner);
  const own = claimsIn({ cluster: name, podRanges, serviceRanges });
  return { cluster, own, reached: await knownClaims(platform, others) };
}

export async function connect(
  platform: Platform,
  one: string,
  two: string,
  signal: AbortSignal,
): Promise<NetworkChange> {
  if (one === two) throw new InputError("A cluster's pools reach each other already. Name two different clusters.");
  for (const name of [one, two]) await requireActiveCluster(platform.table, name);
  const [a, b] = await Promise.all([sideOf(platform, one, two, signal), sideOf(platform, two, one, signal)]);
  refuseOverlap(a.own, b.own, 'Clusters can be connected only if their ranges are apart.');
  refuseOverlap(a.own, b.reached, `Cluster "${two}" could not tell them apart. Disconnect it from the other first.`);
  refuseOverlap(b.own, a.reached, `Cluster "${one}" could not tell them apart. Disconnect it from the other first.`);
  await refuseOverlay(platform, [...a.own, ...b.own]);
  const link = (from: Cluster, { name, uid }: Cluster): Promise<boolean> =>
    declare(platform, from, (current) => {
      if (current.connections.some((other) => other.uid === uid)) return current;
      const others = current.connections.filter(({ cluster }) => cluster !== name);
      return { ...current, connections: [...others, { cluster: name, uid }] };
    });
  return outcomeOf(await link(a.cluster, b.cluster), await link(b.cluster, a.cluster));
}

/** The second cluster may have been removed. */
export async function disconnect(platform: Platform, one: string, two: string): Promise<NetworkChange> {
  const unlink = (from: Cluster, name: string): Promise<boolean> =>
    declare(platform, from, (current) => {
      return { ...current, connections: current.connections.filter(({ cluster }) => cluster !== name) };
    });
  const first = await unlink(await requireActiveCluster(platform.table, one), two);
  const other = first
    ? (await platform.table.get(CLUSTERS, two))?.value
    : await requireActiveCluster(platform.table, two);
  return outcomeOf(first, other !== undefined && (await unlink(other, one)));
}

export async function moveOverlay(platform: Platform, range: Cidr): Promise<NetworkChange> {
  const { table, events } = platform;
  if (range === (await readOverlayRange(table))) return outcomeOf(false);
  const [room, pools] = [(spanOf(range)[1] - spanOf(range)[0]) / BLOCK_SIZE, await countBlocks(table)];
  if (room < pools) throw new Refusal(409, `${range} has room for ${room} pools, and ${pools} have the network on.`);
  const clusters = (await table.query(HEADS)).map(({ key }) => key);
  refuseOverlap(claimsOf(OVERLAY_OWNER, [range]), await knownClaims(platform, clusters), 'Choose another range.');
  await updateItem(table, OVERLAY, FLEET_KEY, () => ({ range }));
  await events.put(await networksDue(table));
  return outcomeOf(true);
}
