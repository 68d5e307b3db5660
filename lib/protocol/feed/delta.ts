// Describes one JSON text as copies from others, with literal bytes between them. It works on bytes, so the
// result is exact, and it knows no Kubernetes type, so it serves custom resources as well as EndpointSlices.
import { MAX_OBJECT_BYTES } from '../../kube/object.ts';
import { ProtocolError } from '../envelope.ts';

export interface Delta {
  /** Threes: how many literal bytes, then a copy's start relative to the last copy's end, then its length. */
  readonly steps: readonly number[];
  /** Those left after the last step end the text. */
  readonly literals: Uint8Array;
}

interface Copy {
  readonly at: number;
  readonly from: number;
  readonly length: number;
}

/** Each costs its reader memory. What is left of a text after this many is spelled out. */
const MAX_COPIES = 250_000;
export const MAX_STEPS = 3 * MAX_COPIES;

/** A match is looked up by this many bytes from a quotation mark. */
const WINDOW = 20;
// These two keep the search linear on repetitive text.
const MAX_CANDIDATES = 6;
const MAX_LOOK_BACK = 2048;

function indexWindows(base: string): Map<string, number[]> {
  const index = new Map<string, number[]>();
  for (let at = base.indexOf('"'); at >= 0; at = base.indexOf('"', at + 1)) {
    const window = base.slice(at, at + WINDOW);
    const candidates = index.get(window);
    if (!candidates) index.set(window, [at]);
    else if (candidates.length < MAX_CANDIDATES) candidates.push(at);
  }
  return index;
}

function extend(base: Buffer, target: Buffer, from: number, at: number, earliest: number): Copy {
  let before = 0;
  while (at - before > earliest && from > before && base[from - before - 1] === target[at - before - 1]) before++;
  let after = 0;
  while (at + after < target.length && base[from + after] === target[at + after]) after++;
  return { at: at - before, from: from - before, length: before + after };
}

function endOf(copy: Copy | undefined): number {
  return copy ? copy.at + copy.length : 0;
}

function findCopies(base: Buffer, target: Buffer): Copy[] {
  const index = indexWindows(base.toString('latin1'));
  const text = target.toString('latin1');
  const copies: Copy[] = [];
  // Windows that reach past the last copy are tried even if they start inside it. A copy tends to run on into the
  // next list element and stop in the middle of the very address or name that identifies that element.
  for (let at = text.indexOf('"'); at >= 0; at = text.indexOf('"', Math.max(at, endOf(copies.at(-1)) - WINDOW) + 1)) {
    const covered = endOf(copies.at(-1));
    const [best] = (index.get(text.slice(at, at + WINDOW)) ?? [])
      .map((from) => extend(base, target, from, at, Math.max(0, covered - MAX_LOOK_BACK)))
      .sort((a, b) => b.length - a.length);
    if (!best || endOf(best) <= covered) continue;
    while ((copies.at(-1)?.at ?? -1) >= best.at) copies.pop();
    const overlap = Math.max(0, endOf(copies.at(-1)) - best.at);
    copies.push({ at: best.at + overlap, from: best.from + overlap, length: best.length - overlap });
  }
  return copies;
}

export function makeDelta(base: Buffer, target: Buffer): Delta {
  const steps: number[] = [];
  const literals: Buffer[] = [];
  let written = 0;
  let read = 0;
  for (const { at, from, length } of findCopies(base, target).slice(0, MAX_COPIES)) {
    steps.push(at - written, from - read, length);
    literals.push(target.subarray(written, at));
    written = at + length;
    read = from + length;
  }
  return { steps, literals: Buffer.concat([...literals, target.subarray(written)]) };
}

export function applyDelta(base: Buffer, { steps, literals }: Delta): Buffer {
  if (steps.length > MAX_STEPS) throw new ProtocolError(`a feed change has over ${MAX_COPIES} copies`);
  const pieces: Uint8Array[] = [];
  let size = literals.length;
  let used = 0;
  let read = 0;
  for (let step = 0; step < steps.length; step += 3) {
    const [literal = -1, jump = 0, length = -1] = steps.slice(step, step + 3);
    const from = read + jump;
    read = from + length;
    size += length;
    if (Math.min(literal, from, length) < 0 || used + literal > literals.length || read > base.length) {
      throw new ProtocolError('a feed change reaches outside its base');
    }
    pieces.push(literals.subarray(used, used + literal), base.subarray(from, read));
    used += literal;
  }
  if (size > MAX_OBJECT_BYTES) throw new ProtocolError(`a feed object is over ${MAX_OBJECT_BYTES} bytes`);
  return Buffer.concat([...pieces, literals.subarray(used)]);
}
