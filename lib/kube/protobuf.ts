// Reads the protobuf bodies that kubelet sends, into the JSON that the API server would take instead.
import { PbfReader } from 'pbf';
import { MAX_JSON_DEPTH, nestsTooDeep } from './raw-json.ts';
import { badRequest } from './status.ts';

type Scalar = 'string' | 'strings' | 'integer' | 'time' | 'map';

/** A message's fields by number: each with its name in JSON, and its type. Other fields are skipped. */
export interface MessageType {
  readonly [field: number]: readonly [name: string, type: Scalar | MessageType];
}

export const PROTOBUF = 'application/vnd.kubernetes.protobuf';

const MAGIC = Buffer.from('k8s\0');
const RAW_FIELD = 2;
const [VARINT, LENGTH_DELIMITED] = [0, 2];

export const OBJECT_META: MessageType = {
  1: ['name', 'string'],
  2: ['generateName', 'string'],
  3: ['namespace', 'string'],
  5: ['uid', 'string'],
  11: ['labels', 'map'],
  12: ['annotations', 'map'],
};

const TIME: MessageType = { 1: ['seconds', 'integer'] };
const MAP_ENTRY: MessageType = { 1: ['key', 'string'], 2: ['value', 'string'] };

/** The reader takes a field numbered 0, or one that runs past the end, for the end of the message. */
function* fieldsOf(reader: PbfReader): Generator<number> {
  while (reader.pos < reader.length) {
    const field = reader.nextField();
    if (field === 0) throw new Error('a field has no number');
    const start = reader.pos;
    yield field;
    if (reader.pos === start) reader.skip(reader.type);
    if (reader.pos > reader.length) throw new Error('it ends in the middle of a field');
  }
}

function bytesOf(reader: PbfReader): Uint8Array {
  if (reader.type !== LENGTH_DELIMITED) throw new Error('a field has the wrong type');
  return reader.readBytes();
}

/** Undefined for an empty value, which Go writes where JSON would leave the field out. */
function readValue(reader: PbfReader, type: Scalar | MessageType, earlier: unknown): unknown {
  if (type === 'integer') {
    if (reader.type !== VARINT) throw new Error('a field has the wrong type');
    return reader.readVarint(true) || undefined;
  }
  const bytes = bytesOf(reader);
  if (type === 'string') return Buffer.from(bytes).toString() || undefined;
  if (type === 'strings') return [...(Array.isArray(earlier) ? earlier : []), Buffer.from(bytes).toString()];
  if (type === 'time') {
    const { seconds } = readMessage(bytes, TIME);
    return typeof seconds === 'number' ? new Date(seconds * 1000).toISOString().replace('.000', '') : undefined;
  }
  if (type !== 'map') return readMessage(bytes, type);
  const { key = '', value = '' } = readMessage(bytes, MAP_ENTRY);
  return Object.defineProperty(earlier ?? {}, String(key), { value, enumerable: true, configurable: true });
}

function readMessage(bytes: Uint8Array, type: MessageType): Record<string, unknown> {
  const reader = new PbfReader(bytes);
  const message: Record<string, unknown> = {};
  for (const field of fieldsOf(reader)) {
    const [name, fieldType] = type[field] ?? [];
    const value = name && fieldType && readValue(reader, fieldType, message[name]);
    if (name && value !== undefined) message[name] = value;
  }
  return message;
}

function readJson(body: Buffer): unknown {
  if (nestsTooDeep(body)) throw new Error(`it nests over ${MAX_JSON_DEPTH} deep`);
  return JSON.parse(body.toString());
}

/** Takes JSON as it is, so that callers need not care which a client sent. */
export function decodeBody(body: Buffer, contentType: string | undefined, type: MessageType): unknown {
  try {
    if (!contentType?.startsWith(PROTOBUF)) return readJson(body);
    if (!body.subarray(0, MAGIC.length).equals(MAGIC)) throw new Error('it does not start as Kubernetes protobuf does');
    const envelope = new PbfReader(body.subarray(MAGIC.length));
    let object: unknown;
    for (const field of fieldsOf(envelope)) if (field === RAW_FIELD) object = readMessage(bytesOf(envelope), type);
    if (!object) throw new Error('it holds no object');
    return object;
  } catch (error) {
    throw badRequest(`the request's body cannot be read: ${error instanceof Error ? error.message : error}`);
  }
}
