// How statements travel to the cloud, on the `pool` channel.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import { joinParts, ProtocolError, splitParts } from '../envelope.ts';
import { MAX_POOL_SIZE } from '../names.ts';

/** Before it is deflated, so that it fits in an MQTT message whatever it holds. */
const MAX_BATCH_BYTES = 96 * 1024;
/** A note and a reading from each member. */
const MAX_BATCH_STATEMENTS = 2 * MAX_POOL_SIZE;

/** Body: a packed batch of sealed statements. It is answered with `noted`. */
export const notesRequestSchema = z.object({ type: z.literal('notes'), id: z.int() });
export type NotesRequest = z.infer<typeof notesRequestSchema>;

/** As many of the first as one message can carry. */
export function firstBatch(statements: readonly Buffer[]): Buffer[] {
  let bytes = 0;
  return statements.slice(0, MAX_BATCH_STATEMENTS).filter(({ length }) => {
    bytes += 4 + length;
    return bytes <= MAX_BATCH_BYTES;
  });
}

export function packBatch(statements: readonly Buffer[]): Buffer {
  return deflateRawSync(joinParts(statements));
}

function inflate(body: Buffer): Buffer {
  try {
    return inflateRawSync(body, { maxOutputLength: MAX_BATCH_BYTES });
  } catch {
    throw new ProtocolError(`the notes are damaged, or come to more than ${MAX_BATCH_BYTES} bytes`);
  }
}

export function unpackBatch(body: Buffer): Buffer[] {
  const statements = splitParts(inflate(body));
  if (statements.length <= MAX_BATCH_STATEMENTS) return statements;
  throw new ProtocolError(`a message may have ${MAX_BATCH_STATEMENTS} statements, and this has ${statements.length}`);
}
