// A run of changes as compressed bytes. Each is a delta against objects that the reader already holds.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { PbfReader, PbfWriter } from 'pbf';
import { type KubeObject, readObject } from '../../kube/object.ts';
import { codeOf, messageOf } from '../../runtime/errors.ts';
import { ProtocolError } from '../envelope.ts';
import { applyDelta, MAX_STEPS, makeDelta } from './delta.ts';
import type { Change, FeedState } from './state.ts';

const MAX_BASES = 2;
const MAX_REMEMBERED_UIDS = 200_000;

// Protocol buffer field numbers.
const CHANGE = 1;
const [COLLECTION, DELETED, BASE, STEPS, LITERALS] = [1, 2, 3, 4, 5];

interface EncodedChange {
  collection: number;
  deleted: boolean;
  /** Keys of the objects whose bytes, joined, are the delta's base. */
  bases: string[];
  steps: number[];
  literals: Uint8Array;
}

/** Looks up an object as the reader will have it when it comes to a change. */
type Lookup = (collection: number, key: string) => KubeObject | undefined;

function uidsIn({ json }: KubeObject): string[] {
  return json.toString('latin1').match(/(?<="uid":")[^"]{1,64}/g) ?? [];
}

/**
 * Chooses bases, which is where most of the saving comes from: one pod's endpoint is repeated in the slice of every
 * Service that selects it. Objects that mention the same uids are taken to be alike.
 */
export class ChangeEncoder {
  readonly #lastMention = new Map<string, string>();
  readonly #lastKey = new Map<number, string>();
  #writer = new PbfWriter();

  constructor(private readonly lookup: Lookup) {}

  /** Offers an object that the reader holds as a base for later changes. */
  learn(collection: number, object: KubeObject): void {
    if (this.#lastMention.size > MAX_REMEMBERED_UIDS) this.#lastMention.clear();
    // The round trip copies the uid, which would otherwise keep the whole text of its object alive.
    for (const uid of uidsIn(object)) this.#lastMention.set(Buffer.from(`${collection}/${uid}`).toString(), object.key);
    this.#lastKey.set(collection, object.key);
  }

  /** Call it before the change is applied to what `lookup` reads. */
  add({ collection, object, deleted }: Change): void {
    const previous = this.lookup(collection, object.key);
    const bases = [previous, this.#donor(collection, object, previous)].filter((base) => base !== undefined);
    const delta = makeDelta(Buffer.concat(bases.map(({ json }) => json)), object.json);
    const write = (_: unknown, writer: PbfWriter): void => {
      writer.writeVarintField(COLLECTION, collection);
      if (deleted) writer.writeBooleanField(DELETED, true);
      for (const { key } of bases) writer.writeStringField(BASE, key);
      writer.writePackedSVarint(STEPS, [...delta.steps]);
      writer.writeBytesField(LITERALS, delta.literals);
    };
    this.#writer.writeMessage(CHANGE, write, undefined);
    if (!deleted) this.learn(collection, object);
  }

  /** The changes added since the last call. */
  finish(): Buffer {
    const bytes = this.#writer.finish();
    this.#writer = new PbfWriter();
    // The best quality is a hundred times slower, which only a small run can afford.
    const quality = bytes.length <= 8192 ? 11 : 5;
    return brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: quality } });
  }

  /** The object that holds most of what is new in this one; for a new object with no such kin, the latest one. */
  #donor(collection: number, object: KubeObject, previous: KubeObject | undefined): KubeObject | undefined {
    const known = new Set(previous && uidsIn(previous));
    const votes = new Map<string, number>();
    for (const uid of uidsIn(object)) {
      const key = known.has(uid) ? undefined : this.#lastMention.get(`${collection}/${uid}`);
      if (key !== undefined && key !== object.key) votes.set(key, (votes.get(key) ?? 0) + 1);
    }
    const keys = [...votes].sort(([, a], [, b]) => b - a).map(([key]) => key);
    if (!previous) keys.push(this.#lastKey.get(collection) ?? '');
    return keys.map((key) => this.lookup(collection, key)).find((donor) => donor !== undefined);
  }
}

/** Lists are read to one past their limit, which is enough to have them refused. */
function readField(field: number, change: EncodedChange, reader: PbfReader): void {
  if (field === COLLECTION) change.collection = reader.readVarint();
  else if (field === DELETED) change.deleted = reader.readBoolean();
  else if (field === BASE && change.bases.length <= MAX_BASES) change.bases.push(reader.readString());
  else if (field === LITERALS) change.literals = reader.readBytes();
  else if (field === STEPS) {
    // Read from a reader of its own, so that a false length cannot run past the data.
    const steps = new PbfReader(reader.readBytes());
    while (steps.pos < steps.length && change.steps.length <= MAX_STEPS) change.steps.push(steps.readSVarint());
  }
}

export function expandChanges(compressed: Uint8Array, maxOutputLength: number): Buffer {
  try {
    return brotliDecompressSync(compressed, { maxOutputLength });
  } catch (error) {
    const cause = codeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? `expand past ${maxOutputLength} bytes` : 'are damaged';
    throw new ProtocolError(`the feed's changes cannot be read: they ${cause}`);
  }
}

function* readChanges(expanded: Uint8Array): Generator<EncodedChange> {
  const reader = new PbfReader(expanded);
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field !== CHANGE) continue;
    const change: EncodedChange = { collection: 0, deleted: false, bases: [], steps: [], literals: new Uint8Array() };
    yield new PbfReader(reader.readBytes()).readFields(readField, change);
  }
}

/** Apply each change to the state before taking the next, which may be based on it. */
export function* decodeChanges(expanded: Uint8Array, state: FeedState, maxBases = MAX_BASES): Generator<Change> {
  try {
    for (const { collection, deleted, bases, ...delta } of readChanges(expanded)) {
      if (bases.length > maxBases) throw new ProtocolError('a change has too many bases');
      const { objects } = state.collection(collection);
      const held = bases.map((key) => {
        const object = objects.get(key);
        if (!object) throw new ProtocolError(`a change is based on ${key}, which is not here`);
        return object.json;
      });
      // A lone base is not copied, or many small changes on a large object would each cost its size.
      const base = (held.length === 1 && held[0]) || Buffer.concat(held);
      yield { collection, deleted, object: readObject(applyDelta(base, delta)) };
    }
  } catch (error) {
    throw new ProtocolError(`the feed's changes cannot be read: ${messageOf(error)}`);
  }
}
