import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jsonText, parseExactJson, withValueAt } from '../../../../lib/protocol/releases/json.ts';
import { awkwardJson, fuzzed } from '../../../support/properties.ts';

describe('exact JSON', () => {
  it('keeps every 64-bit integer, beside any other JSON', () => {
    fc.assert(
      fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), awkwardJson, (integer, other) => {
        const text = `[${JSON.stringify(other)},${integer},"${integer}",{"a":${integer}}]`;
        expect(jsonText(parseExactJson(text))).toBe(text);
      }),
      fuzzed(),
    );
  });

  it('uses a bigint only where a number would round', () => {
    const parsed = parseExactJson('[9007199254740991,9007199254740993,0.12345678901234567,1234567890123456789.5]');
    expect(parsed).toEqual([2 ** 53 - 1, 2n ** 53n + 1n, expect.any(Number), expect.any(Number)]);
  });
});

it('sets a value in a copy, which shares what did not change', () => {
  const original = { list: [{ a: 1 }, { b: 2 }], other: {} };
  const changed = withValueAt(original, ['list', 1, 'new', 'c'], 3);
  expect(changed).toEqual({ list: [{ a: 1 }, { b: 2, new: { c: 3 } }], other: {} });
  expect(original.list[1]).toEqual({ b: 2 });
  expect(changed.other).toBe(original.other);
});
