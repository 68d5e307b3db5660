// The operator API's routes for devices.
import { z } from 'zod';
import { nodeFateSchema, type Page } from '../../lib/operator/api.ts';
import type { NodeView } from '../../lib/operator/nodes.ts';
import { lifetimeSchema } from '../../lib/operator/tokens.ts';
import { nodeNameSchema } from '../../lib/protocol/names.ts';
import { type Call, clusterOf, queryOf, type Routes } from '../operator/call.ts';
import { readBeside, readPage } from '../operator/pages.ts';
import { json, parseBody, parseInput } from '../platform/http.ts';
import { valuesByKey } from '../platform/table.ts';
import { type PoolStates, STATES } from '../pools/items.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import { POOLS, poolKey } from '../registry/items.ts';
import { requireActiveCluster, requireFeature } from '../registry/lookup.ts';
import { isoTime } from '../registry/views.ts';
import { nodeClaimsOf } from './items.ts';
import { removeNode } from './remove-node.ts';
import { revokeNode } from './revoke.ts';
import { hastenRotation } from './rotation.ts';
import { type Desk, type Holder, holderIn, holdersIn, requireHolder } from './seats.ts';
import { createClusterAgentToken, createToken } from './tokens.ts';

const fateSchema = z.strictObject({ nodes: nodeFateSchema });
const nodePagingSchema = z.strictObject({ after: nodeNameSchema.optional() });

async function deskOf(call: Call): Promise<Desk> {
  const { platform, signal } = call;
  const cluster = await requireActiveCluster(platform.table, clusterOf(call));
  return { platform, access: new ClusterAccess(platform), cluster, signal };
}

const nodeOf = ({ params }: Call): string => parseInput(nodeNameSchema, params.node);

function viewOf({ claim, pool, member, standing }: Holder, states: PoolStates | undefined): NodeView {
  const { node: name, device, rotateAt, unproven } = member;
  const known = { cluster: pool.cluster, pool: pool.name, name, device, enrolledAt: isoTime(claim.claimedAt) };
  if (standing !== 'member') return { ...known, state: 'revoked' };
  const judged = states?.current.nodes.find((node) => node.name === name)?.state;
  const state = unproven ? 'unproven' : (judged ?? 'joining');
  return { ...known, state, rotateAt: rotateAt === undefined ? undefined : isoTime(rotateAt) };
}

async function readView({ platform, cluster }: Desk, holder: Holder): Promise<NodeView> {
  return viewOf(holder, (await platform.table.get(STATES, poolKey(cluster.name, holder.pool.name)))?.value);
}

async function readViews(
  { platform: { table, now }, cluster }: Desk,
  after: string | undefined,
): Promise<Page<NodeView>> {
  const { items, next } = await readPage(table, nodeClaimsOf(cluster.uid), { after });
  const pools = await table.query(POOLS, { prefix: poolKey(cluster.name, '') });
  const states = await readBeside(table, STATES, { cluster: cluster.name }, { items: pools });
  const claims = valuesByKey(items);
  // The rosters say who is listed, so that a member without a claim is too.
  const holders = pools
    .flatMap(({ value }) => holdersIn(value, now()))
    .filter(({ member: { node } }) => node > (after ?? '') && (next === undefined || node <= next))
    .map((listed) => holderIn(listed.pool, claims.get(listed.member.node) ?? listed.claim) ?? listed)
    .sort((a, b) => (a.member.node < b.member.node ? -1 : 1));
  return { items: holders.map((holder) => viewOf(holder, states.get(poolKey(cluster.name, holder.pool.name)))), next };
}

async function revoke(desk: Desk, holder: Holder): Promise<object> {
  const revokedTokens = await revokeNode(desk, holder);
  return { node: viewOf({ ...holder, standing: 'revoked' }, undefined), revokedTokens };
}

/** A route that acts on the device that holds the name in its path. */
function forHolder(
  status: number,
  act: (desk: Desk, holder: Holder, call: Call) => Promise<object>,
): Routes[string][string] {
  return async (call) => {
    const desk = await deskOf(call);
    return json(status, await act(desk, await requireHolder(desk, nodeOf(call)), call));
  };
}

export const deviceRoutes: Routes = {
  '/v1/clusters/:cluster/nodes': {
    GET: async (call) => json(200, await readViews(await deskOf(call), queryOf(nodePagingSchema, call).after)),
  },
  '/v1/clusters/:cluster/nodes/:node': {
    GET: forHolder(200, readView),
    DELETE: async (call) =>
      json(200, await removeNode(await deskOf(call), nodeOf(call), queryOf(fateSchema, call).nodes)),
  },
  '/v1/clusters/:cluster/nodes/:node/revocation': { POST: forHolder(200, revoke) },
  '/v1/clusters/:cluster/nodes/:node/rotation': {
    POST: forHolder(200, async (desk, holder) => readView(desk, await hastenRotation(desk, holder))),
  },
  '/v1/clusters/:cluster/nodes/:node/replacement': {
    POST: forHolder(201, async (desk, holder, { event }) => {
      const terms = { ...parseBody(lifetimeSchema, event), maxUses: 1, node: holder.member.node };
      const revocation = await revoke(desk, holder);
      const token = await createToken(desk.platform, { cluster: desk.cluster.name, name: holder.pool.name }, terms);
      return { ...revocation, token };
    }),
  },
  '/v1/clusters/:cluster/agent/tokens': {
    async POST(call) {
      const { ttlSeconds } = parseBody(lifetimeSchema, call.event);
      const { platform, cluster } = await deskOf(call);
      requireFeature(cluster, 'addons');
      return json(201, await createClusterAgentToken(platform, cluster, ttlSeconds));
    },
  },
};
