// The part of a version list that says which agent each channel offers. It is signed by itself as well, so that a node
// learns its version from a few hundred bytes, however large the whole list is.
import { z } from 'zod';
import { lookUp } from '../../runtime/records.ts';
import { channelNameSchema, DEFAULT_CHANNEL } from './channel.ts';
import type { SigningKey } from './keys.ts';
import { digestSchema, MAX_SIGNED_BYTES, type Opened, openList, sealFile } from './signed-file.ts';
import { agentVersionSchema } from './versions.ts';

export const agentRefSchema = z.object({
  version: agentVersionSchema,
  digest: digestSchema,
  size: z.int().positive().max(MAX_SIGNED_BYTES),
  /** The oldest Node.js that it runs on. A node with an older one declines it before any download. */
  node: z.string().regex(/^\d{1,4}\.\d{1,4}\.\d{1,4}$/),
});
export type AgentRef = z.infer<typeof agentRefSchema>;

/** A rollout chooses between the two. There is no `previous` until one has completed. */
const agentOfferSchema = z.object({ current: agentRefSchema, previous: agentRefSchema.optional() });
export type AgentOffer = z.infer<typeof agentOfferSchema>;

export const agentChannelsSchema = z.record(channelNameSchema, agentOfferSchema);
export type AgentChannels = z.infer<typeof agentChannelsSchema>;

const agentListSchema = z.object({
  /** That of its version list. Whoever accepts one must refuse lower ones from then on. */
  sequence: z.int().positive(),
  agents: agentChannelsSchema,
});
export type AgentList = z.infer<typeof agentListSchema>;

export type OpenedAgentList = Opened<AgentList>;

export function sealAgentList(list: AgentList, key: SigningKey): Buffer {
  return sealFile('agent list', agentListSchema.parse(list), key);
}

/** Verifies the signature and the rotations that lead to it. The sequence is for the caller to compare. */
export function openAgentList(bytes: Buffer, pinned: readonly string[]): OpenedAgentList {
  return openList('agent list', bytes, pinned, agentListSchema);
}

/** A channel that has no line of its own follows the default one. */
export function onChannel<Line>(lines: Readonly<Record<string, Line>>, channel = DEFAULT_CHANNEL): Line | undefined {
  return lookUp(lines, channel) ?? lines[DEFAULT_CHANNEL];
}

/** `nodeVersion` is as in `process.versions.node`. */
export function runsOn({ node }: Pick<AgentRef, 'node'>, nodeVersion: string): boolean {
  const have = nodeVersion.split('.').map((part) => Number.parseInt(part, 10));
  const margins = node.split('.').map((part, index) => (have[index] ?? 0) - Number(part));
  return (margins.find((margin) => margin !== 0) ?? 0) >= 0;
}
