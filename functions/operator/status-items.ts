// The items that a status reads by the thousand, with schemas that are quick over so many.
import { z } from 'zod';
import { poolSettingsSchema } from '../../lib/protocol/roster.ts';
import { NOTES, poolNotesSchema } from '../notes/items.ts';
import type { Partition } from '../platform/table.ts';
import { POOLS } from '../registry/items.ts';

/** Most of a pool is its members' keys, which a status neither shows nor checks. */
const outlineSchema = z.object({
  cluster: z.string(),
  name: z.string(),
  labels: z.record(z.string(), z.string()),
  settings: poolSettingsSchema,
  members: z.array(z.object({ node: z.string(), device: z.string(), unproven: z.boolean().optional() })),
  createdAt: z.number(),
});
export type PoolOutline = z.infer<typeof outlineSchema>;

/** Only for reading: to write an outline back would lose the rest of the pool. */
export const OUTLINES: Partition<PoolOutline> = { name: POOLS.name, schema: z.compile(outlineSchema), fields: [] };

/** Without the ledger and the history, which are most of the item. */
const boardItemSchema = poolNotesSchema.pick({ createdAt: true, board: true, summary: true });
export type BoardItem = z.infer<typeof boardItemSchema>;

export const BOARDS: Partition<BoardItem> = {
  name: NOTES.name,
  schema: boardItemSchema,
  fields: Object.keys(boardItemSchema.shape),
};
