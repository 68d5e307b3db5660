// The signed list that says which release suits each Kubernetes minor, on each channel.
import { z } from 'zod';
import { agentChannelsSchema } from './agent-list.ts';
import { bundleRefSchema, imageSchema } from './bundle.ts';
import { channelNameSchema, DEFAULT_CHANNEL } from './channel.ts';
import type { SigningKey } from './keys.ts';
import { manifestSchema } from './manifest.ts';
import { type Opened, openList, sealFile } from './signed-file.ts';
import { minorOf, minorSchema } from './versions.ts';

export { channelNameSchema, DEFAULT_CHANNEL };

/** What a channel offers one minor. A rollout chooses between the two. */
const offerSchema = z.object({ current: bundleRefSchema, previous: bundleRefSchema.optional() });
export type Offer = z.infer<typeof offerSchema>;

/** Unknown fields are dropped, so that a later list can carry more. */
export const versionListSchema = z.object({
  /** Rises with each list. Whoever accepts a list must refuse lower ones from then on. */
  sequence: z.int().positive(),
  channels: z.record(channelNameSchema, z.record(minorSchema, offerSchema)),
  /** Nodes get this part by itself, as an agent list. Without it, each keeps the agent that it has. */
  agents: agentChannelsSchema.optional(),
  updater: z.object({ image: imageSchema }).optional(),
  /** Objects that every cluster gets. */
  common: z.array(manifestSchema),
});
export type VersionList = z.infer<typeof versionListSchema>;

export type OpenedList = Opened<VersionList>;

export function sealVersionList(list: VersionList, key: SigningKey): Buffer {
  return sealFile('version list', versionListSchema.parse(list), key);
}

/** Verifies the signature and the rotations that lead to it. The sequence is for the caller to compare. */
export function openVersionList(bytes: Buffer, pinned: readonly string[]): OpenedList {
  return openList('version list', bytes, pinned, versionListSchema);
}

/** A channel that says nothing about a minor follows the default channel there. An unknown channel offers nothing. */
export function offerFor(
  { channels }: Pick<VersionList, 'channels'>,
  channel: string,
  kubernetesVersion: string,
): Offer | undefined {
  const minor = minorOf(kubernetesVersion);
  if (!minor || !Object.hasOwn(channels, channel)) return undefined;
  return channels[channel]?.[minor] ?? channels[DEFAULT_CHANNEL]?.[minor];
}
