// What a pool's members say to each other on the LAN. Whatever comes from the cloud stays under the cloud's signature.
import { z } from 'zod';
import { beatSchema } from '../../lib/protocol/beat.ts';
import { announcementSchema } from '../site/announcement.ts';

const presenceSchema = z.object({
  /** The version of the sender's roster. */
  roster: z.int(),
  /** The last feed entry in the sender's replica. */
  seq: z.int().optional(),
  /** The epoch in which the sender leads, for as long as the cloud is answering it. */
  leads: z.int().optional(),
  /** Whether the sender has a connection to the cloud. */
  cloud: z.boolean(),
  /** Whether the sender's kubelet is renewing its Lease. */
  kubelet: z.boolean(),
  /** The sender's heartbeat, while it needs one carried. */
  beat: beatSchema.optional(),
});
export type Presence = z.infer<typeof presenceSchema>;

export const peerMessageSchema = z.discriminatedUnion('type', [
  /** The ping. It is also sent at once when it changes. */
  z.object({ type: z.literal('presence'), presence: presenceSchema }),
  z.object({ type: z.literal('announcement'), announcement: announcementSchema }),
  /** Body: a sealed roster. */
  z.object({ type: z.literal('roster') }),
  /** Body: a sealed pulse. */
  z.object({ type: z.literal('pulse'), ageMs: z.number().min(0) }),
  /** Body: a sealed feed entry. */
  z.object({ type: z.literal('entry') }),
  /** The version of the sender's network map. Body, for a peer that is behind: that map, packed. */
  z.object({ type: z.literal('map'), version: z.int() }),
  /** Body: the sender's own sealed note or reading. */
  z.object({ type: z.literal('statement') }),
  /** Body: a message of upgrade/messages.ts. */
  z.object({ type: z.literal('upgrade') }),
  z.object({ type: z.literal('catch-up'), id: z.int(), after: z.int().optional() }),
  /** Body: consecutive sealed entries, as parts. */
  z.object({ type: z.literal('entries'), re: z.int() }),
  /** Body: a snapshot. */
  z.object({ type: z.literal('snapshot'), re: z.int() }),
]);
export type PeerMessage = z.infer<typeof peerMessageSchema>;
