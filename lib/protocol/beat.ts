// A relayed heartbeat: a node's signed word that its kubelet was alive when the cloud's latest tick reached it.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { MAX_POOL_SIZE, nodeNameSchema } from './names.ts';
import { isSigned, signContent } from './signatures.ts';
import { pack, unpack } from './versions/packing.ts';

export const beatSchema = z.object({
  node: nodeNameSchema,
  tick: z.int(),
  /** Orders a node's beats on one tick. */
  count: z.int(),
  /** Whether the node reaches the API server by itself. */
  uplink: z.boolean(),
  /** kubelet's Ready condition, once the agent has seen it. */
  ready: z.boolean().optional(),
  signature: z.base64().max(88),
});
export type Beat = z.infer<typeof beatSchema>;

type BeatContent = Omit<Beat, 'signature'>;

function signedBytes({ node, tick, count, uplink, ready }: BeatContent): Buffer {
  return Buffer.from(JSON.stringify([node, tick, count, uplink, ready ?? null]));
}

export function signBeat(content: BeatContent, deviceKey: KeyObject): Beat {
  return { ...content, signature: signContent('beat', signedBytes(content), deviceKey).toString('base64') };
}

export function isGenuine(beat: Beat, deviceKey: KeyObject): boolean {
  return isSigned('beat', signedBytes(beat), Buffer.from(beat.signature, 'base64'), deviceKey);
}

/** A beat with the longest name is under half of this. */
const MAX_BEAT_BYTES = 1024;

/** A pool's beats differ in little but their signatures, so this halves them. */
export function packBeats(beats: readonly Beat[]): Buffer {
  return pack(beats);
}

export function unpackBeats(packed: Buffer): Beat[] {
  return unpack(packed, z.array(beatSchema).max(MAX_POOL_SIZE), MAX_POOL_SIZE * MAX_BEAT_BYTES);
}

export function isLater(beat: Pick<Beat, 'tick' | 'count'>, than: Pick<Beat, 'tick' | 'count'> | undefined): boolean {
  return !than || beat.tick > than.tick || (beat.tick === than.tick && beat.count > than.count);
}
