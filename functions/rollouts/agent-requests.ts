// Answers a pool's member: gives it the pool's agent assignment, or says where an agent release is.
import { agentRequestSchema, packAgentOrders } from '../../lib/protocol/versions/agent-assignment.ts';
import type { Platform } from '../platform/ports.ts';
import type { ClusterAccess } from '../registry/cluster-access.ts';
import { readMemberRequest } from '../registry/member-request.ts';
import { agentOrdersOf } from './agent-orders.ts';
import { publishedBlob } from './items.ts';
import { readPublication } from './published.ts';

export async function answerMember(platform: Platform, access: ClusterAccess, event: unknown): Promise<void> {
  const request = await readMemberRequest(platform, event, agentRequestSchema);
  if (!request) return;
  const { message, cluster, pool, send } = request;
  const re = message.id;
  // Taken first, so that a slow read cannot give older facts a newer generation.
  const now = platform.now();
  const publication = await readPublication(platform.table);

  if (message.type === 'agents') {
    const orders = publication && agentOrdersOf(publication, cluster, pool, now);
    if (!orders) return send({ type: 'refusal', re, reason: 'the version list names no agents' });
    return send({ type: 'agents', re }, packAgentOrders(orders, await access.signingKey(cluster)));
  }
  // Bundles are stored beside agents, and may hold Secrets that are not for nodes.
  const isListed = Object.values(publication?.agents?.channels ?? {}).some(({ current, previous }) =>
    [current.digest, previous?.digest].includes(message.sha256),
  );
  if (!isListed) return send({ type: 'refusal', re, reason: 'the version list names no agent with this digest' });
  return send({ type: 'link', re, url: await platform.blobs.presign(publishedBlob(message.sha256)) });
}
