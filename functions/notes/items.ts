// What a pool's members have said about themselves, and what their counts add up to. It is one item, keyed by
// `poolKey`, so that a count and the mark of having counted it are written together.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import type { Partition } from '../platform/table.ts';
import { seriesSchema } from '../usage/series.ts';

/** Deflated JSON. Writes are billed by size, and a reader of the whole fleet opens only the part that it needs. */
const packedSchema = z.instanceof(Uint8Array);

/** Several times the largest pool's notes. */
const MAX_UNPACKED_BYTES = 4 * 1024 * 1024;

export function pack(value: unknown): Uint8Array<ArrayBuffer> {
  return deflateRawSync(JSON.stringify(value));
}

export function unpack<T>(packed: Uint8Array, schema: z.ZodType<T>): T {
  return schema.parse(JSON.parse(inflateRawSync(packed, { maxOutputLength: MAX_UNPACKED_BYTES }).toString()));
}

export const boardSchema = z.object({
  /** The distinct notes, as JSON, with the sections that this release does not know. Most members have the same. */
  texts: z.array(z.string()),
  members: z.array(
    z.object({
      device: z.string(),
      /** An index into `texts`. */
      text: z.number(),
      /** The note's stamp. */
      tick: z.number(),
      count: z.number(),
      confirmedAt: z.number(),
      feedLagMs: z.number().optional(),
    }),
  ),
});
export type Board = z.infer<typeof boardSchema>;

export const historySchema = z.object({
  minute: seriesSchema,
  hour: seriesSchema,
  day: seriesSchema,
  month: seriesSchema,
});
export type History = z.infer<typeof historySchema>;

const summarySchema = z.object({
  /** The number of the month that `used` and `saved` are for. */
  month: z.number(),
  used: z.number(),
  saved: z.number(),
  /** When the first and the latest counts were taken. */
  since: z.number(),
  measuredAt: z.number(),
  /** Lately. Absent until there is enough to go by. */
  bytesPerDay: z.number().optional(),
});
export type Summary = z.infer<typeof summarySchema>;

const alertSchema = z.object({
  type: z.enum(['DataBudgetAtRisk', 'DataBudgetExceeded']),
  /** With its time, an event that is sent again is known for the same one. */
  at: z.number(),
  detail: z.object({
    cluster: z.string(),
    pool: z.string(),
    month: z.string(),
    budget: z.number(),
    used: z.number(),
    forecast: z.number().optional(),
  }),
});
export type BudgetEvent = z.infer<typeof alertSchema>;

export const poolNotesSchema = z.object({
  /** The pool's own, so that a pool which takes a removed one's name inherits nothing. */
  createdAt: z.number(),
  board: packedSchema,
  /** Each member's last reading. */
  ledger: packedSchema,
  history: packedSchema,
  summary: summarySchema.optional(),
  /** The events that have been raised about one budget in one month. */
  raised: z.object({ month: z.string(), budget: z.number(), types: z.array(alertSchema.shape.type) }).optional(),
  /** Until the bus has taken them. */
  owed: z.array(alertSchema).optional(),
});
export type PoolNotes = z.infer<typeof poolNotesSchema>;

export const NOTES: Partition<PoolNotes> = { name: 'notes', schema: poolNotesSchema };
