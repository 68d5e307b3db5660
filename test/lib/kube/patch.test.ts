import fc from 'fast-check';
import { expect, it } from 'vitest';
import { applyPatch, type JsonObject, makePatch } from '../../../lib/kube/patch.ts';
import { fuzzed } from '../../support/properties.ts';

const word = fc.constantFrom('a', 'b', 'c');
const plain = { noNullPrototype: true, requiredKeys: [] };
const labels = fc.dictionary(fc.constantFrom('a', 'constructor', 'conditions'), word, { noNullPrototype: true });
const ips = fc.uniqueArray(word).map((all) => all.map((ip) => ({ ip })));
const conditions = fc
  .uniqueArray(fc.tuple(word, fc.record({ status: word, reason: word }, plain)), { selector: ([type]) => type })
  .map((all) => all.sort(([a], [b]) => a.localeCompare(b)).map(([type, rest]) => ({ type, ...rest })));
const status = fc.record(
  {
    ...{ phase: word, conditions, podIPs: ips, capacity: labels },
    // A node may have two addresses of one type.
    addresses: fc.array(fc.record({ type: word, address: word }, { noNullPrototype: true }), { maxLength: 3 }),
    containerStatuses: fc.array(fc.record({ name: word, state: labels }, plain), { maxLength: 2 }),
  },
  plain,
);
const objects = fc.record({ metadata: fc.record({ labels }, plain), status }, plain);

/** As JSON, with conditions in one order. */
function normal(object: JsonObject): unknown {
  return JSON.parse(JSON.stringify(object), (name, value) =>
    name === 'conditions' && Array.isArray(value) ? value.sort((a, b) => a.type.localeCompare(b.type)) : value,
  );
}

it('makes a patch that leads from any object to any other, and can be applied twice', () => {
  fc.assert(
    fc.property(objects, objects, (from, to) => {
      const [before, patch] = [JSON.stringify(from), JSON.parse(JSON.stringify(makePatch(from, to)))];
      const once = applyPatch(from, patch, 'strategic');
      expect(normal(once)).toEqual(normal(to));
      expect(normal(applyPatch(once, patch, 'strategic'))).toEqual(normal(to));
      expect(JSON.stringify(from)).toBe(before);
    }),
    fuzzed(500),
  );
});

it("leaves alone another owner's condition that came meanwhile", () => {
  const [down, up, other] = [{ type: 'Ready', reason: 'x' }, { type: 'Ready' }, { type: 'NetworkUnavailable' }];
  const patch = makePatch({ conditions: [down] }, { conditions: [up] });
  expect(applyPatch({ conditions: [other, down] }, patch, 'strategic')).toEqual({ conditions: [other, up] });
});

it('replaces lists in a merge patch', () => {
  const patch = { conditions: [{ type: 'b' }], gone: null };
  expect(applyPatch({ conditions: [{ type: 'a' }], gone: 1 }, patch, 'merge')).toEqual({ conditions: [{ type: 'b' }] });
});

it('takes __proto__ for a name like any other', () => {
  const text = '{"__proto__":{"ready":true}}';
  expect(JSON.stringify(applyPatch({}, JSON.parse(text), 'strategic'))).toBe(text);
});
