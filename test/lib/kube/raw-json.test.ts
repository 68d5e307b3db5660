import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compareVersions, readObject, withoutManagedFields, withVersion } from '../../../lib/kube/object.ts';
import { findMember, memberValue, splitObjects, withoutMember } from '../../../lib/kube/raw-json.ts';
import { awkwardJson, awkwardText, collect, cuts, cutUp, fuzzed } from '../../support/properties.ts';

const others = fc.dictionary(awkwardText, awkwardJson, { maxKeys: 3, noNullPrototype: true });
const indent = fc.constantFrom(0, 2);

describe('a member', () => {
  it('is found at the top level only, and cutting it out leaves the rest', () => {
    fc.assert(
      fc.property(others, awkwardJson, others, indent, (before, wanted, after, spaces) => {
        const decoy = { nested: { wanted: 1 }, text: '"wanted":2' };
        const json = Buffer.from(JSON.stringify({ ...before, decoy, wanted, ...after }, null, spaces));
        expect(JSON.parse(String(memberValue(json, 'wanted')))).toEqual(wanted);
        expect(findMember(json, 'nested')).toBeUndefined();
        const member = findMember(json, 'wanted');
        expect(member && JSON.parse(withoutMember(json, member).join(''))).toEqual({ ...before, decoy, ...after });
      }),
      fuzzed(),
    );
  });

  it("is not looked for past its own object's end", () => {
    expect(findMember(Buffer.from('{"a":{"x":1},"b":{"y":2}}'), 'y', 5)).toBeUndefined();
    expect(findMember(Buffer.from('{"a":null,"b":{"y":2}}'), 'y', 5)).toBeUndefined();
  });
});

describe('splitting a stream', () => {
  const split = (chunks: Buffer[], maxBytes = 2 ** 20): Promise<Buffer[]> =>
    collect(splitObjects(chunks, { depth: 1, maxBytes, keepRest: false }));

  it('gives the same objects wherever the stream is cut', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(others, { maxLength: 3 }), async (objects) => {
        const texts = objects.map((object) => JSON.stringify(object));
        const bytes = Buffer.from(texts.join('\n'));
        for (let at = 0; at <= bytes.length; at++) expect((await split(cutUp(bytes, [at]))).map(String)).toEqual(texts);
        expect((await split([...bytes].map((byte) => Buffer.of(byte)))).map(String)).toEqual(texts);
      }),
      fuzzed(60),
    );
  });

  it('refuses an object over the limit however it is cut, but not many small ones', async () => {
    const large = Buffer.from(JSON.stringify({ text: 'x'.repeat(100) }));
    await fc.assert(
      fc.asyncProperty(cuts, async (places) => {
        await expect(split(cutUp(large, places), 100)).rejects.toThrow('over the limit of 100 bytes');
        expect(await split(cutUp(Buffer.from('{"a":1}\n'.repeat(99)), places), 100)).toHaveLength(99);
      }),
      fuzzed(),
    );
  });

  it('refuses an endless list of what is not objects', async () => {
    const chunks = ['{"items":[', ...Array(50).fill(`{},${'1,'.repeat(20)}`)].map((text) => Buffer.from(text));
    await expect(collect(splitObjects(chunks, { depth: 3, maxBytes: 100, keepRest: true }))).rejects.toThrow('limit');
  });
});

describe('an object', () => {
  const spec = '"spec":{"big":9223372036854775807,"float":1.0,"managedFields":"\\u003c海"}';

  it.each([
    '"managedFields":[{"a":"}"}],"name":"n","resourceVersion":"7"',
    '"name":"n","managedFields":[],"resourceVersion":"7"',
    '"name":"n","resourceVersion":"7","managedFields":[]',
  ])('keeps every other byte through edits to %s', (metadata) => {
    const object = readObject(withoutManagedFields(Buffer.from(`{${spec},"metadata":{${metadata}}}`)));
    expect(String(withVersion(object, '88').json)).toBe(`{${spec},"metadata":{"name":"n","resourceVersion":"88"}}`);
  });

  it('has versions that order as 64-bit numbers', () => {
    const version = fc.bigInt(0n, 2n ** 64n);
    fc.assert(
      fc.property(version, version, (a, b) => Math.sign(compareVersions(`${a}`, `${b}`)) === Math.sign(Number(a - b))),
      fuzzed(),
    );
  });
});
