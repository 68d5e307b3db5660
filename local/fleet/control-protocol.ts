// The channel between `rockpool dev` and a running fleet: HTTP on loopback, with a token from a file that only the
// folder's owner can read. A Unix socket would need no token, but its path may not be much longer than 100 bytes.
import { z } from 'zod';

/** Among the names given to `kill` and `start`, this one means the embedded cloud. */
export const CLOUD = 'cloud';

const NODE_VERBS = ['cut', 'restore', 'kill', 'start'] as const;
export type NodeVerb = (typeof NODE_VERBS)[number];

export const commandSchema = z.union([
  z.object({ verb: z.enum(NODE_VERBS), names: z.array(z.string()) }),
  z.object({ verb: z.literal('down') }),
]);
export type ControlCommand = z.infer<typeof commandSchema>;

/** Sent when the command has been carried out. */
export const answerSchema = z.strictObject({ error: z.string().nullable() });

export const addressSchema = z.object({ port: z.int(), token: z.string(), pid: z.int().positive() });
export type ControlAddress = z.infer<typeof addressSchema>;

export const MAX_MESSAGE_BYTES = 256 * 1024;
