import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ProtocolError } from '../../../../lib/protocol/envelope.ts';
import { applyDelta, makeDelta } from '../../../../lib/protocol/feed/delta.ts';
import { awkwardText, fuzzed } from '../../../support/properties.ts';

const endpoint = (n: number): string => `{"addresses":["10.0.0.${n}"],"conditions":{"ready":true},"name":"pod-${n}"},`;
const text = fc
  .array(fc.oneof(fc.nat(12).map(endpoint), awkwardText), { maxLength: 30, size: 'max' })
  .map((pieces) => Buffer.from(pieces.join('')));
const noise = fc.uint8Array().map((array) => Buffer.from(array));

it('rebuilds any target exactly from any base', () => {
  fc.assert(
    fc.property(fc.oneof(text, noise), fc.oneof(text, noise), (base, target) =>
      applyDelta(base, makeDelta(base, target)).equals(target),
    ),
    fuzzed(2000),
  );
});

it('spells out no more than the endpoint that is new', () => {
  const endpoints = Array.from({ length: 100 }, (_, n) => endpoint(n));
  const target = endpoints.toSpliced(40, 0, endpoint(222)).toReversed();
  const { literals } = makeDelta(Buffer.from(endpoints.join('')), Buffer.from(target.join('')));
  expect(literals.length).toBeLessThan(endpoint(222).length * 4);
});

it.each([[[0, 0, 11]], [[0, -1, 2]], [[3, 0, 1]], [[-1, 0, 1]], [[0, 5, -1]], [[0, 0]]])(
  'refuses the steps %j, which reach outside the data',
  (steps) => expect(() => applyDelta(Buffer.alloc(10), { steps, literals: Buffer.alloc(2) })).toThrow(ProtocolError),
);

it('refuses a few steps that would make a huge object', () => {
  const base = Buffer.alloc(2 ** 20);
  const steps = [0, 0, base.length, ...Array.from({ length: 5000 }, () => [0, -base.length, base.length]).flat()];
  expect(() => applyDelta(base, { steps, literals: Buffer.of() })).toThrow(/over \d+ bytes/);
});
