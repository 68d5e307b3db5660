// The messages between a device and the cloud. A request has an `id`, and its answer has the same as `re`.
import { z } from 'zod';
import { beatSchema } from './beat.ts';
import { encodeMessage } from './envelope.ts';
import { MAX_POOL_SIZE, nodeNameSchema } from './names.ts';

/** On the `pool` channel. It is answered with a pulse. Body, from a metered pool: packed beats, in place of `beats`. */
export const reportSchema = z.object({
  /**
   * `renew`: the leader keeps its lease, and says how the pool is.
   * `claim`: a member asks for the lease. `poll`: a member with no leader in sight only wants the pulse.
   */
  type: z.enum(['renew', 'claim', 'poll']),
  /** Rises for as long as the sender runs, which orders one epoch's reports. */
  id: z.int(),
  /** The latest epoch that the sender knows of. A report about any other changes nothing. */
  epoch: z.int(),
  /** The version of the sender's roster. */
  roster: z.int(),
  /** Members that the sender cannot find on the LAN, or whose kubelet is silent. */
  gone: z.array(nodeNameSchema).max(MAX_POOL_SIZE).optional(),
  beats: z.array(beatSchema).max(MAX_POOL_SIZE).optional(),
});
export type Report = z.infer<typeof reportSchema>;

/** On the `feed` channel. It is answered with `entries` or `download`. */
export const catchUpSchema = z.object({
  type: z.literal('catch-up'),
  id: z.int(),
  /** The last entry that the sender has applied. Without it, the sender needs a snapshot. */
  after: z.int().min(0).optional(),
});
export type CatchUp = z.infer<typeof catchUpSchema>;

export const blobLinkSchema = z.object({ url: z.url(), sha256: z.hex(), size: z.int() });
export type BlobLink = z.infer<typeof blobLinkSchema>;

export const cloudMessageSchema = z.discriminatedUnion('type', [
  /** Body: a sealed pulse. `retryMs` says that the leader is being challenged, and when to claim again. */
  z.object({ type: z.literal('pulse'), re: z.int(), retryMs: z.int().optional() }),
  /** Someone has claimed the lease. A leader that still leads reports at once. */
  z.object({ type: z.literal('challenge') }),
  /** Body: a sealed roster. */
  z.object({ type: z.literal('roster') }),
  /** Body: a sealed feed entry. */
  z.object({ type: z.literal('entry') }),
  /** The feed has an entry that is too large to publish. */
  z.object({ type: z.literal('head'), seq: z.int() }),
  /** Body: consecutive sealed entries, as parts. `more` says that the log goes on. */
  z.object({ type: z.literal('entries'), re: z.int(), more: z.boolean() }),
  z.object({ type: z.literal('download'), re: z.int(), what: z.enum(['snapshot', 'entry']), link: blobLinkSchema }),
  /** Body, or else behind the link: a packed network map, which with `base` is a step from that version. */
  z.object({
    type: z.literal('map'),
    re: z.int().optional(),
    base: z.int().optional(),
    link: blobLinkSchema.optional(),
  }),
  /** Answers a request when there is nothing to send back. `lacks` names members whose notes should come again. */
  z.object({ type: z.literal('noted'), re: z.int(), lacks: z.array(z.string()).optional() }),
  /** Body: the pool's packed agent orders. */
  z.object({ type: z.literal('agents'), re: z.int() }),
  z.object({ type: z.literal('link'), re: z.int(), url: z.url() }),
  z.object({ type: z.literal('refusal'), re: z.int().optional(), reason: z.string() }),
]);
export type CloudMessage = z.infer<typeof cloudMessageSchema>;

export const encodeCloudMessage: (message: CloudMessage, body?: Uint8Array) => Buffer = encodeMessage;
