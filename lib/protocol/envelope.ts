// The frame around every message, over MQTT and on the LAN: a version byte, one line of JSON, then a binary body.
// A new field or message type keeps the version, because readers ignore fields that they do not know.
import type { z } from 'zod';
import { MAX_JSON_DEPTH, nestsTooDeep } from '../kube/raw-json.ts';
import { describeIssues, InputError } from '../runtime/errors.ts';

export const PROTOCOL_VERSION = 1;

const NEWLINE = 0x0a;
export const MAX_HEADER_BYTES = 128 * 1024;
/** An empty part is four bytes to send, and a hundred to hold. */
const MAX_PARTS = 20_000;

/** A message that is malformed, oversized, forged or of an unknown version. */
export class ProtocolError extends InputError {
  override readonly name = 'ProtocolError';
}

export type Received<Message> = Message & { readonly body: Buffer };

export function parseJson<T>(json: Buffer, schema: z.ZodType<T>): T {
  if (nestsTooDeep(json)) throw new ProtocolError(`the message nests over ${MAX_JSON_DEPTH} deep`);
  let value: unknown;
  try {
    value = JSON.parse(json.toString());
  } catch {
    throw new ProtocolError('the message is not valid JSON');
  }
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new ProtocolError(`the message is malformed: ${describeIssues(parsed.error)}`);
  return parsed.data;
}

export function encodeMessage(message: { readonly type: string }, body: Uint8Array = Buffer.alloc(0)): Buffer {
  return Buffer.concat([Buffer.of(PROTOCOL_VERSION), Buffer.from(`${JSON.stringify(message)}\n`), body]);
}

export function decodeMessage<Message extends object>(bytes: Buffer, schema: z.ZodType<Message>): Received<Message> {
  if (bytes.length === 0) throw new ProtocolError('the message is empty');
  if (bytes[0] !== PROTOCOL_VERSION) {
    throw new ProtocolError(
      `the message has protocol version ${bytes[0]}, and this release reads version ${PROTOCOL_VERSION}. ` +
        'Upgrade whichever side is older',
    );
  }
  const end = bytes.subarray(0, MAX_HEADER_BYTES).indexOf(NEWLINE);
  if (end < 0) throw new ProtocolError(`the message's header does not end within ${MAX_HEADER_BYTES} bytes`);
  return { ...parseJson(bytes.subarray(1, end), schema), body: bytes.subarray(end + 1) };
}

/** Several byte strings as one, each behind its length. */
export function joinParts(parts: readonly Uint8Array[]): Buffer {
  return Buffer.concat(parts.flatMap((part) => [lengthPrefix(part), part]));
}

export function lengthPrefix(part: Uint8Array): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(part.length);
  return length;
}

/** Undoes `joinParts`, for bytes that may arrive in any chunks. */
export class PartReader {
  #chunks: Buffer[] = [];
  #held = 0;
  #length: number | undefined;

  constructor(private readonly maxPartBytes: number) {}

  /** Returns the parts that this chunk completes. Each is a copy, so keeping one does not pin the chunk. */
  push(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    const parts: Buffer[] = [];
    while (this.#held >= (this.#length ?? 4)) {
      const bytes = this.#take(this.#length ?? 4);
      if (this.#length !== undefined) parts.push(Buffer.from(bytes));
      this.#length = this.#length === undefined ? bytes.readUInt32BE() : undefined;
      if ((this.#length ?? 0) > this.maxPartBytes) {
        throw new ProtocolError(`a part of ${this.#length} bytes is over the limit of ${this.maxPartBytes}`);
      }
    }
    return parts;
  }

  #take(size: number): Buffer {
    const [only] = this.#chunks;
    const all = only && this.#chunks.length === 1 ? only : Buffer.concat(this.#chunks);
    this.#held -= size;
    this.#chunks = this.#held > 0 ? [all.subarray(size)] : [];
    return all.subarray(0, size);
  }
}

export function splitParts(bytes: Buffer): Buffer[] {
  const parts: Buffer[] = [];
  for (let at = 0; at < bytes.length; ) {
    if (parts.length === MAX_PARTS) throw new ProtocolError(`the data has over ${MAX_PARTS} parts`);
    const start = at + 4;
    at = start + (start > bytes.length ? 0 : bytes.readUInt32BE(at));
    if (at > bytes.length) throw new ProtocolError('the data ends in the middle of a part');
    // A copy, so that keeping one part does not pin the others.
    parts.push(Buffer.from(bytes.subarray(start, at)));
  }
  return parts;
}
