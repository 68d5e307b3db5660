// The operator API's JSON and calls for devices: the nodes, and each cluster's own agent.
import { z } from 'zod';
import { withQuery } from '../kube/client.ts';
import { NODE_STATES } from '../protocol/names.ts';
import { type NodeFate, type Removal, removalSchema } from './api.ts';
import { type ClusterFilter, clusterPath, type OperatorClient } from './client.ts';
import { type NewToken, newTokenSchema } from './tokens.ts';

export interface NodeAddress {
  readonly cluster: string;
  readonly name: string;
}

export const nodeViewSchema = z.object({
  cluster: z.string(),
  pool: z.string(),
  name: z.string(),
  device: z.string(),
  /** `joining`: not yet seen alive. `unproven`: no Node has vouched for the device yet. */
  state: z.enum([...NODE_STATES, 'joining', 'unproven', 'revoked']),
  enrolledAt: z.iso.datetime(),
  /** When its key is due to be replaced. A time in the past means that the device has not been heard since. */
  rotateAt: z.iso.datetime().optional(),
});
export type NodeView = z.infer<typeof nodeViewSchema>;

const revocationSchema = z.object({
  node: nodeViewSchema,
  /** The ids of the tokens that went with it, because the device may still hold them. */
  revokedTokens: z.array(z.string()),
});
export type Revocation = z.infer<typeof revocationSchema>;

const replacementSchema = revocationSchema.extend({ token: newTokenSchema });
export type Replacement = z.infer<typeof replacementSchema>;

const nodePath = ({ cluster, name }: NodeAddress): string =>
  `${clusterPath(cluster)}/nodes/${encodeURIComponent(name)}`;

export function listNodes(operator: OperatorClient, { cluster }: Required<ClusterFilter>): Promise<NodeView[]> {
  return operator.list(`${clusterPath(cluster)}/nodes`, {}, nodeViewSchema);
}

export function getNode(operator: OperatorClient, node: NodeAddress): Promise<NodeView> {
  return operator.call('GET', nodePath(node), nodeViewSchema);
}

export function revokeNode(operator: OperatorClient, node: NodeAddress): Promise<Revocation> {
  return operator.call('POST', `${nodePath(node)}/revocation`, revocationSchema);
}

/** Makes the device's key due for replacement now. */
export function rotateNode(operator: OperatorClient, node: NodeAddress): Promise<NodeView> {
  return operator.call('POST', `${nodePath(node)}/rotation`, nodeViewSchema);
}

/** Revokes the node's device, and makes a token with which another takes its name. */
export function replaceNode(operator: OperatorClient, node: NodeAddress, ttlSeconds?: number): Promise<Replacement> {
  return operator.call('POST', `${nodePath(node)}/replacement`, replacementSchema, { ttlSeconds });
}

export function removeNode(operator: OperatorClient, node: NodeAddress, fate?: NodeFate): Promise<Removal> {
  return operator.call('DELETE', withQuery(nodePath(node), { nodes: fate }), removalSchema);
}

export function createClusterAgentToken(
  operator: OperatorClient,
  cluster: string,
  ttlSeconds?: number,
): Promise<NewToken> {
  return operator.call('POST', `${clusterPath(cluster)}/agent/tokens`, newTokenSchema, { ttlSeconds });
}
