// A cluster's own device, the add-on agent. Each cluster has at most one, and a newer token's holder replaces it.
import { provenKeyOf } from '../../lib/pki/certificates.ts';
import type { ClusterEnrolment } from '../../lib/protocol/enrolment.ts';
import { CLUSTER_AGENT_POOL } from '../../lib/protocol/names.ts';
import { exportPublicKey } from '../../lib/protocol/signatures.ts';
import type { DeviceAddress } from '../../lib/protocol/topics.ts';
import type { Platform } from '../platform/ports.ts';
import { type Table, updateItem } from '../platform/table.ts';
import type { ClusterAccess } from '../registry/cluster-access.ts';
import { CLUSTERS, type Cluster } from '../registry/items.ts';
import { CLUSTER_AGENTS, type ClusterAgent, deviceIdOf, type Token } from './items.ts';
import { refuseToken, spendUse } from './token-uses.ts';
import { deleteTokens } from './tokens.ts';

const superseded = () => refuseToken("is older than the one that the cluster's agent has now");
const clusterRemoved = () => refuseToken('is for a cluster that has been removed');

export async function findClusterAgent(
  table: Table,
  cluster: Pick<Cluster, 'name' | 'uid'>,
): Promise<ClusterAgent | undefined> {
  const agent = (await table.get(CLUSTER_AGENTS, cluster.name))?.value;
  return agent?.clusterUid === cluster.uid ? agent : undefined;
}

/** The sender's cluster, if the sender is its current agent. The broker may still admit one that was replaced. */
export async function clusterOfAgent(table: Table, sender: DeviceAddress): Promise<Cluster | undefined> {
  if (sender.pool !== CLUSTER_AGENT_POOL) return undefined;
  const [cluster, agent] = await Promise.all([
    table.get(CLUSTERS, sender.cluster),
    table.get(CLUSTER_AGENTS, sender.cluster),
  ]);
  const isCurrent = agent?.value.device === sender.device && agent.value.clusterUid === cluster?.value.uid;
  return isCurrent && !cluster?.value.removing ? cluster?.value : undefined;
}

/** Removes the agent's device and all its tokens. Safe to repeat. Returns whether there was an agent. */
export async function removeClusterAgent(
  { table, devices }: Pick<Platform, 'table' | 'devices'>,
  cluster: string,
): Promise<boolean> {
  await deleteTokens(table, { cluster, name: CLUSTER_AGENT_POOL });
  const agent = (await table.get(CLUSTER_AGENTS, cluster))?.value;
  if (!agent) return false;
  for (const device of [agent.device, ...agent.replaced]) await devices.remove(device);
  await table.delete(CLUSTER_AGENTS, cluster);
  return true;
}

/** The order of the tokens decides, so that a replaced agent cannot come back with the token that it spent. */
function succeeding(
  current: ClusterAgent | undefined,
  token: Token,
  device: string,
  now: number,
): ClusterAgent | undefined {
  if (current && token.createdAt < current.tokenCreatedAt) {
    if (current.device === device) return undefined;
    throw superseded();
  }
  if (current?.device === device && current.tokenCreatedAt === token.createdAt) return undefined;
  const replaced = (current ? [...current.replaced, current.device] : []).filter((former) => former !== device);
  return { clusterUid: token.clusterUid, device, tokenCreatedAt: token.createdAt, enrolledAt: now, replaced };
}

export async function enrolClusterAgent(
  platform: Platform,
  access: ClusterAccess,
  token: Token,
  signingRequest: string,
): Promise<ClusterEnrolment> {
  const { table, devices, fleet } = platform;
  // Its own id space, so that one key cannot be both a node and the agent.
  const device = deviceIdOf(fleet, `${token.clusterUid}/${CLUSTER_AGENT_POOL}`, await provenKeyOf(signingRequest));
  const address = { fleet, cluster: token.cluster, pool: CLUSTER_AGENT_POOL, device } as const;
  const before = (await table.get(CLUSTERS, token.cluster))?.value;
  if (before?.uid !== token.clusterUid || before.removing) throw clusterRemoved();

  await spendUse(table, token, device, platform.now());
  const agent = await updateItem(table, CLUSTER_AGENTS, token.cluster, (current) =>
    succeeding(current, token, device, platform.now()),
  );
  const certificate = await devices.register(address, signingRequest);
  const cluster = await clusterOfAgent(table, address);
  if (!cluster) {
    // Whoever removed or replaced this agent meanwhile may have done so before its device was registered.
    await devices.remove(device);
    const current = await table.get(CLUSTER_AGENTS, token.cluster);
    if (current && current.value.device !== device) throw superseded();
    await table.delete(CLUSTER_AGENTS, token.cluster);
    throw clusterRemoved();
  }
  for (const former of agent?.value.replaced ?? []) {
    await devices.remove(former);
    await updateItem(table, CLUSTER_AGENTS, cluster.name, (current) => {
      return current && { ...current, replaced: current.replaced.filter((other) => other !== former) };
    });
  }
  platform.log.info({ cluster: cluster.name, device, tokenId: token.id }, "enrolled a cluster's agent");
  const clusterKey = exportPublicKey(await access.signingKey(cluster));
  return { ...address, certificate, broker: await devices.broker(), clusterKey };
}
