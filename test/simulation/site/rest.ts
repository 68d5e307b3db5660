// How a site must be once faults have stopped. Some nodes may stay cut off or without power for good.
import { LEASES, leaderAt, NO_LEASE, STATES } from '../../../functions/pools/items.ts';
import { type NodeState, POOL_LABEL, RELAYED_TAINT } from '../../../lib/protocol/names.ts';
import { START, world } from '../engine/world.ts';
import { timing } from './kubernetes.ts';
import type { SiteNode } from './node.ts';
import { firstMissed } from './promises.ts';
import { POOL_KEY, type Site } from './site.ts';

export type Fates = ReadonlyMap<string, NodeState>;

const EVENTS = { direct: 'NodeDirect', relayed: 'NodeRelayed', dead: 'NodeDead' } as const;

function amissWithAgent(site: Site, { name, agent }: SiteNode, leader: string | undefined): string | undefined {
  if (!agent) return `${name} is not running`;
  const { role } = agent.pool.status;
  if (role !== (name === leader ? 'leader' : 'follower')) return `${name} is ${role}, and the lease is ${leader}'s`;
  if (agent.replica.resources.length !== site.cluster.resources.length) return `${name} follows the wrong resources`;
  if (!agent.freshness.isFresh) return `the replica of ${name} is stale`;
  const missed = firstMissed(site, agent.replica);
  return missed && world.now - missed.at > timing.reply ? `${name} lacks version ${missed.version}` : undefined;
}

function amissInCluster({ kubernetes }: Site, name: string, fate: NodeState): string | undefined {
  const { metadata, spec } = kubernetes.node(name);
  if (metadata.labels[POOL_LABEL] === undefined) return `${name} lacks its pool's label`;
  const isHeld = kubernetes.tolerationSeconds(name) === undefined;
  if (fate === 'dark') return isHeld ? undefined : `the pod on ${name} is not held`;
  // A dead node's pod may stay held for as long as a node takes to boot.
  if (fate === 'dead') return undefined;
  if (isHeld) return `the pod on ${name} is still held`;
  if (!kubernetes.isReady(name)) return `${name} is not ready`;
  if (world.now - (kubernetes.renewedAt.get(name) ?? 0) > timing.lease) return `the Lease of ${name} is not renewed`;
  const isTainted = spec.taints.some(({ key }) => key === RELAYED_TAINT);
  return isTainted === (fate === 'relayed') ? undefined : `${name} is ${fate}, and its taint says otherwise`;
}

function amissOnBus({ cloud }: Site, name: string, fate: NodeState): string | undefined {
  const wanted = fate === 'dark' ? 'PoolDark' : EVENTS[fate];
  const isSaid = cloud.events.some(
    ({ type, detail }) => type === wanted && (!('node' in detail) || detail.node === name),
  );
  return isSaid ? undefined : `the bus has had no ${wanted} for ${name}`;
}

/** Gives a function that names the first thing that is not yet right. A change of epoch is one. */
export function amissAt(site: Site, fates: Fates): () => string | undefined {
  const { table } = site.cloud;
  let lastEpoch = 0;
  return () => {
    const lease = table.peek(LEASES, POOL_KEY)?.value ?? NO_LEASE;
    const states = table.peek(STATES, POOL_KEY)?.value;
    const hasMoved = lease.epoch !== lastEpoch;
    lastEpoch = lease.epoch;
    if (hasMoved) return `the lease is still moving, at epoch ${lease.epoch}`;
    const leader = leaderAt(lease, START + world.now);
    for (const node of site.nodes) {
      const { name } = node;
      const fate = fates.get(name) ?? 'direct';
      const state = states?.current.nodes.find((held) => held.name === name)?.state;
      const amiss =
        ((fate === 'direct' || fate === 'relayed') && amissWithAgent(site, node, leader)) ||
        (state !== fate && `${name} is ${fate}, and the cloud says ${state}`) ||
        amissInCluster(site, name, fate) ||
        amissOnBus(site, name, fate);
      if (amiss) return amiss;
    }
    return states?.owed ? 'events are still owed' : undefined;
  };
}
