import fc from 'fast-check';
import { expect, it } from 'vitest';
import { packObject, unpackObject } from '../../../edge-agent/cache/packing.ts';

const objectOf = (items: unknown) => Buffer.from(JSON.stringify({ items }));

it('gives back the same bytes, at any size', () => {
  fc.assert(
    fc.property(fc.string(), fc.nat(2000), (text, count) => {
      const json = objectOf(Array.from({ length: count }, (_, index) => text + index));
      expect(unpackObject(packObject(json)).equals(json)).toBe(true);
    }),
  );
});

it('shrinks a large object, and reads one that was stored as it is', () => {
  const json = objectOf(Array.from({ length: 500 }, (_, index) => ({ addresses: [`10.0.0.${index}`], ready: true })));
  expect(packObject(json).length).toBeLessThan(json.length / 4);
  expect(unpackObject(json)).toBe(json);
});

it('refuses bytes that were cut short', () => {
  const packed = packObject(objectOf('x'.repeat(5000)));
  expect(() => unpackObject(packed.subarray(0, -10))).toThrow();
});
