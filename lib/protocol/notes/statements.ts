// What a node signs about itself, so that any member can carry it to the cloud and none can alter it: its note,
// when that changes, and a reading of its meter every few minutes. Both are dated by the cloud's tick.
import type { KeyObject } from 'node:crypto';
import { z } from 'zod';
import { ProtocolError, parseJson } from '../envelope.ts';
import { nodeNameSchema } from '../names.ts';
import { contentOf, isSealedBy, sealJson } from '../signatures.ts';
import { MAX_NOTE_BYTES } from './note.ts';

/** A note, the longest node name and a signature. */
const MAX_STATEMENT_BYTES = MAX_NOTE_BYTES + 440;

/** Orders a node's notes. The tick is 0 until the node has heard one, and then the note is for its peers only. */
const stampSchema = z.object({ tick: z.int().min(0), count: z.int().min(0) });
export type Stamp = z.infer<typeof stampSchema>;

/** Totals since the meter was new, so a reading that is lost, repeated or late changes no sum. */
export const countsSchema = z.object({
  /** Random. A meter that has lost its totals starts from nothing under another id. */
  meter: z.string().max(16),
  used: z.int().min(0),
  /** It may fall. */
  saved: z.int(),
});
export type Counts = z.infer<typeof countsSchema>;

const statementSchema = z.discriminatedUnion('kind', [
  stampSchema.extend({ kind: z.literal('note'), node: nodeNameSchema, sections: z.record(z.string(), z.unknown()) }),
  countsSchema.extend({
    kind: z.literal('reading'),
    node: nodeNameSchema,
    tick: z.int().min(1),
    /** Of the note that holds. */
    note: stampSchema,
    feedLagMs: z.int().min(0).optional(),
  }),
]);
export type Statement = z.infer<typeof statementSchema>;
export type NoteStatement = Extract<Statement, { kind: 'note' }>;
export type Reading = Extract<Statement, { kind: 'reading' }>;

export function sealStatement(statement: Statement, deviceKey: KeyObject): Buffer {
  return sealJson('statement', statement, deviceKey);
}

/** Does not check the signature, since only the statement says whose it should be. */
export function readStatement(sealed: Buffer): Statement {
  if (sealed.length > MAX_STATEMENT_BYTES) {
    throw new ProtocolError(`a statement of ${sealed.length} bytes is over the limit of ${MAX_STATEMENT_BYTES}`);
  }
  return parseJson(contentOf(sealed), statementSchema);
}

export function isStatementBy(sealed: Buffer, deviceKey: KeyObject): boolean {
  return isSealedBy('statement', sealed, deviceKey);
}
