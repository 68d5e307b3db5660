// Finds its way around JSON without parsing it. Objects stay the bytes that the API server wrote, so a 64-bit
// number or a field that is newer than this code survives, and a large list never becomes a tree in memory.

const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;

/** Whether a byte may stand where an object is expected: its opening brace, or white space before that. */
function leadsToObject(byte: number | undefined): boolean {
  return byte === OPEN_OBJECT || (byte !== undefined && byte <= SPACE);
}

/** Follows nesting across any split of the input. */
class Nesting {
  depth = 0;
  #inString = false;
  #escaped = false;

  /**
   * Goes to the first byte from `from` on that is outside every string and no deeper than `depth`, or that opens or
   * closes the level below. Gives its place, or the length. The agent runs with no optimizing compiler, so the bytes
   * that are passed over must cost no call.
   */
  advance(bytes: Uint8Array, from: number, depth: number): number {
    const { length } = bytes;
    let level = this.depth;
    let inString = this.#inString;
    let at = this.#escaped ? from + 1 : from;
    this.#escaped = false;
    for (; at < length; at++) {
      const byte = bytes[at];
      if (inString) {
        if (byte === QUOTE) inString = false;
        else if (byte === BACKSLASH) this.#escaped = ++at === length;
      } else if (byte === QUOTE) inString = true;
      else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (level++ <= depth) break;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
        if (--level <= depth) break;
      } else if (level <= depth) break;
    }
    this.depth = level;
    this.#inString = inString;
    return Math.min(at, length);
  }
}

/** Schemas, patches and `JSON.stringify` recurse, and overflow the stack at a few thousand levels. */
export const MAX_JSON_DEPTH = 128;

export function nestsTooDeep(json: Uint8Array): boolean {
  const nesting = new Nesting();
  for (let at = 0; at < json.length; at++) {
    at = nesting.advance(json, at, MAX_JSON_DEPTH);
    if (nesting.depth > MAX_JSON_DEPTH) return true;
  }
  return false;
}

export interface Member {
  /** Where the member starts, just after the `{` or `,` before it. */
  readonly start: number;
  readonly valueStart: number;
  /** Where the `,` or `}` after it is. */
  readonly end: number;
}

/** Locates a member of the object that starts at `from`. It reads no further than that member's end. */
export function findMember(json: Buffer, name: string, from = 0): Member | undefined {
  const nesting = new Nesting();
  let start = from;
  let valueStart = -1;
  for (let at = from; at < json.length; at++) {
    if (nesting.depth === 0 && !leadsToObject(json[at])) break;
    at = nesting.advance(json, at, 1);
    if (nesting.depth > 1) continue;
    const byte = json[at];
    if (byte === OPEN_OBJECT) {
      start = at + 1;
    } else if (byte === COLON) {
      if (json.toString('latin1', start, at).trim() === `"${name}"`) valueStart = at + 1;
    } else if (nesting.depth === 1 ? byte === COMMA : byte === CLOSE_OBJECT) {
      if (valueStart >= 0) return { start, valueStart, end: at };
      if (nesting.depth === 0) break;
      start = at + 1;
    }
  }
  return undefined;
}

export function memberValue(json: Buffer, name: string): Buffer | undefined {
  const member = findMember(json, name);
  return member && json.subarray(member.valueStart, member.end);
}

/** The pieces that are left when a member and its comma are cut out. */
export function withoutMember(json: Buffer, { start, end }: Member): [Buffer, Buffer] {
  if (json[end] === COMMA) return [json.subarray(0, start), json.subarray(end + 1)];
  return [json.subarray(0, json[start - 1] === COMMA ? start - 1 : start), json.subarray(end)];
}

class Pieces {
  readonly #pieces: Buffer[] = [];
  #size = 0;

  constructor(private readonly maxBytes: number) {}

  add(piece: Buffer): void {
    this.#size += piece.length;
    if (this.#size > this.maxBytes) {
      throw new Error(`an object from the API server is over the limit of ${this.maxBytes} bytes`);
    }
    this.#pieces.push(piece);
  }

  joined(): Buffer {
    return Buffer.concat(this.#pieces, this.#size);
  }
}

/**
 * Yields each object that opens at a given depth of a stream, whole, however the stream is split: depth 1 for the
 * events of a watch, 3 for the items of a list. Returns the text around those objects, with `0` in place of each.
 */
export async function* splitObjects(
  stream: AsyncIterable<Buffer> | Iterable<Buffer>,
  { depth, maxBytes, keepRest }: { readonly depth: number; readonly maxBytes: number; readonly keepRest: boolean },
): AsyncGenerator<Buffer, string> {
  const nesting = new Nesting();
  const rest = new Pieces(maxBytes);
  const placeholder = Buffer.from('0');
  let object: Pieces | undefined;
  for await (const chunk of stream) {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      if (nesting.depth === 0 && !leadsToObject(chunk[at]))
        throw new Error('the answer from the API server is not JSON');
      at = nesting.advance(chunk, at, depth - 1);
      if (!object && chunk[at] === OPEN_OBJECT && nesting.depth === depth) {
        // A copy, because a slice would keep its whole chunk alive.
        if (keepRest) rest.add(Buffer.concat([chunk.subarray(start, at), placeholder]));
        object = new Pieces(maxBytes);
        start = at;
      } else if (object && nesting.depth < depth) {
        object.add(chunk.subarray(start, at + 1));
        yield object.joined();
        object = undefined;
        start = at + 1;
      }
    }
    if (object) object.add(chunk.subarray(start));
    else if (keepRest) rest.add(Buffer.from(chunk.subarray(start)));
  }
  if (nesting.depth !== 0) throw new Error('the answer from the API server ended in the middle of an object');
  return rest.joined().toString();
}
