// The operator API's JSON for join tokens.
import { z } from 'zod';
import { nodeNameSchema } from '../protocol/names.ts';

export const DEFAULT_TOKEN_SECONDS = 24 * 3600;
const MAX_TOKEN_SECONDS = 365 * 24 * 3600;
const MAX_TOKEN_USES = 1000;

const time = z.iso.datetime();

export const lifetimeSchema = z.strictObject({
  ttlSeconds: z.int().min(1).max(MAX_TOKEN_SECONDS).default(DEFAULT_TOKEN_SECONDS),
});

export const tokenRequestSchema = lifetimeSchema
  .extend({
    maxUses: z.int().min(1).max(MAX_TOKEN_USES).default(1),
    /** Binds the token to one name, which its holder may then take even from an existing Node. */
    node: nodeNameSchema.optional(),
  })
  .refine(({ node, maxUses }) => !node || maxUses === 1, { error: 'a token for one node has one use' });
export type TokenRequest = z.input<typeof tokenRequestSchema>;
export type TokenTerms = z.output<typeof tokenRequestSchema>;

export const tokenViewSchema = z.object({
  id: z.string(),
  cluster: z.string(),
  /** `_cluster` in a token for the cluster's agent. */
  pool: z.string(),
  node: z.string().optional(),
  state: z.enum(['valid', 'spent', 'expired', 'revoked']),
  uses: z.number(),
  maxUses: z.number(),
  createdAt: time,
  expiresAt: time,
});
export type TokenView = z.infer<typeof tokenViewSchema>;

/** The only reply that holds a secret. */
export const newTokenSchema = tokenViewSchema.extend({ token: z.string() });
export type NewToken = z.infer<typeof newTokenSchema>;
