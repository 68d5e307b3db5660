// What members say to each other about upgrades, in the body of the LAN's `upgrade` message. During an upgrade two
// versions are speaking, so fields may be added and none may change.
import { z } from 'zod';
import { upgradeNoteSchema } from '../../lib/protocol/notes/upgrade.ts';
import { digestSchema } from '../../lib/protocol/releases/signed-file.ts';

const standingSchema = upgradeNoteSchema.pick({ phase: true, wanted: true, attempt: true }).extend({
  /** Of the orders that it holds. */
  generation: z.int().optional(),
  /** Of the assignment from which the phase was worked out. Absent until it has looked at one. */
  stamp: z.int().optional(),
  /** It would take its turn now. */
  ready: z.boolean().optional(),
  urgent: z.boolean().optional(),
  /** The leader's word on whose turn it is. */
  turn: z.string().optional(),
  /** The releases that it can pass on. */
  holds: z.array(digestSchema).max(8),
  /** The release that it lacks. It is `stuck` if its last downloads brought nothing. */
  seeks: z.object({ digest: digestSchema, started: z.boolean(), stuck: z.boolean() }).optional(),
});
export type Standing = z.infer<typeof standingSchema>;

export const upgradeMessageSchema = z.discriminatedUnion('type', [
  /** Sent when it changes. With `hello`, the receiver answers with its own. */
  z.object({ type: z.literal('standing'), standing: standingSchema, hello: z.boolean().optional() }),
  /** Body: the cloud's orders, as they came. */
  z.object({ type: z.literal('orders') }),
  z.object({ type: z.literal('want'), id: z.int(), digest: digestSchema, offset: z.int().min(0) }),
  /** Body: the release from that offset on, or some of it. It is empty if the sender has no more. */
  z.object({ type: z.literal('part'), re: z.int() }),
]);
export type UpgradeMessage = z.infer<typeof upgradeMessageSchema>;

/** A member in sight, or this node. */
export interface Member {
  readonly node: string;
  readonly leads: boolean;
  /** Whether it has a connection to the cloud. */
  readonly cloud: boolean;
  /** Absent until it has spoken on this connection. */
  readonly standing: Standing | undefined;
}
