import fc from 'fast-check';
import { PbfWriter } from 'pbf';
import { expect, it } from 'vitest';
import { decodeBody, type MessageType, OBJECT_META, PROTOBUF } from '../../../lib/kube/protobuf.ts';
import { hasStatus } from '../../../lib/kube/status.ts';
import { fuzzed, withBitFlipped } from '../../support/properties.ts';

const TYPE: MessageType = {
  1: ['metadata', OBJECT_META],
  2: ['names', 'strings'],
  3: ['count', 'integer'],
  4: ['at', 'time'],
};

function message(...fields: [number, string | number | Buffer][]): Buffer {
  const writer = new PbfWriter();
  for (const [field, value] of fields) {
    if (typeof value === 'number') writer.writeVarintField(field, value);
    else writer.writeBytesField(field, Buffer.from(value));
  }
  return Buffer.from(writer.finish());
}

function enveloped(raw: Buffer): Buffer {
  return Buffer.concat([Buffer.from('k8s\0'), message([1, message([1, 'v1'], [2, 'Thing'])], [2, raw])]);
}

/** The object, or 400. */
function outcomeOf(body: Buffer, contentType = PROTOBUF): unknown {
  try {
    return decodeBody(body, contentType, TYPE);
  } catch (error) {
    if (hasStatus(error, 400)) return 400;
    throw error;
  }
}

const METADATA = message(
  [1, '海'],
  [2, ''],
  [7, 9],
  [11, message([1, '__proto__'], [2, 'a'])],
  [11, message([1, 'b'])],
);
const BODY = enveloped(message([1, METADATA], [2, 'x'], [2, ''], [3, -2], [4, message([1, 86_400])], [99, 'newer']));

it('reads what JSON would say, and skips fields that it does not know', () => {
  const json =
    '{"metadata":{"name":"海","labels":{"__proto__":"a","b":""}},"names":["x",""],"count":-2,"at":"1970-01-02T00:00:00Z"}';
  expect(JSON.stringify(outcomeOf(BODY))).toBe(json);
  expect(JSON.stringify(outcomeOf(Buffer.from(json), 'application/json'))).toBe(json);
});

it('refuses a body that is cut at any byte', () => {
  for (let length = 0; length < BODY.length; length++) expect(outcomeOf(BODY.subarray(0, length))).toBe(400);
});

it.each([
  ['an unknown field that runs past the end', [0x4a, 0x7f, 1]],
  ['a field numbered 0', [0, 0, 0x18, 1]],
  ['a number without an end', [0x18, 0xff]],
  ['an unknown number without an end', [0x48, 0xff]],
  ['a length that would be negative', [0x4a, ...Array(9).fill(0xff), 1]],
  ['a group', [0x4b]],
  ['a number in the place of a message', [0x08, 1]],
  ['a time that no date has', [...message([4, message([1, 2 ** 52])])]],
])('refuses %s', (_, bytes) => expect(outcomeOf(enveloped(Buffer.from(bytes)))).toBe(400));

it('gives an object or 400 for any bytes at all', () => {
  const flipped = fc.nat(BODY.length * 8).map((bit) => withBitFlipped(BODY, bit));
  const random = fc.uint8Array().map((bytes) => enveloped(Buffer.from(bytes)));
  fc.assert(
    fc.property(fc.oneof(flipped, random), (body) => {
      const outcome = outcomeOf(body);
      return outcome === 400 || typeof outcome === 'object';
    }),
    fuzzed(2000),
  );
});
