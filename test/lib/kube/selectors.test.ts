import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  type Labels,
  matchesFields,
  matchesLabels,
  parseFieldSelector,
  parseLabelSelector,
} from '../../../lib/kube/selectors.ts';
import { hasStatus } from '../../../lib/kube/status.ts';
import { fuzzed } from '../../support/properties.ts';

const key = fc.constantFrom('app', 'example.com/tier', 'in', 'notin', 'constructor', 'a_b.c');
const value = fc.constantFrom('a', 'b', '', 'in', '7', '12');
const space = fc.constantFrom('', ' ', '  ');

/** A requirement as text, and what it means. */
const term = fc.tuple(key, value, value, space).chain(([k, v, w, _]) => {
  const of = (labels: Labels): string | undefined => new Map(Object.entries(labels)).get(k);
  return fc.constantFrom<[string, (labels: Labels) => boolean]>(
    [`${_}${k}${_}`, (labels) => of(labels) !== undefined],
    [`!${_}${k}`, (labels) => of(labels) === undefined],
    [`${k}${_}=${_}${v}`, (labels) => of(labels) === v],
    [`${k}${_}==${_}${v}`, (labels) => of(labels) === v],
    [`${k}${_}!=${_}${v}`, (labels) => of(labels) !== v],
    [`${k} in${_}(${v}${_},${_}${w})`, (labels) => of(labels) === v || of(labels) === w],
    [`${k} notin${_}(${v},${w}${_})`, (labels) => of(labels) !== v && of(labels) !== w],
    [`${k}${_}>${_}9`, (labels) => of(labels) === '12'],
    [`${k}${_}<${_}9`, (labels) => of(labels) === '7'],
  );
});

describe('a label selector', () => {
  it('matches when each of its requirements does', () => {
    fc.assert(
      fc.property(fc.array(term, { maxLength: 3 }), fc.dictionary(key, value), (terms, labels) => {
        const parsed = parseLabelSelector(terms.map(([text]) => text).join());
        expect(matchesLabels(parsed, labels)).toBe(terms.every(([, holds]) => holds(labels)));
      }),
      fuzzed(2000),
    );
  });

  it.each(['a=b,', ',a', '=b', '!a=b', 'a in b', 'a in (b', 'a=(b)', 'a b', 'a>b', 'a>-1', 'a=b=c', '/a', 'a/b/c'])(
    'is a bad request when it is %j',
    (selector) => expect(() => parseLabelSelector(selector)).toThrow(/unable to parse requirement/),
  );

  it('compares numbers that a double cannot tell apart', () => {
    expect(matchesLabels(parseLabelSelector('n>9007199254740992'), { n: '9007199254740993' })).toBe(true);
  });
});

describe('a field selector', () => {
  it('carries any value through its escapes', () => {
    const text = fc.string({ unit: fc.constantFrom(...'a,=!\\ é') });
    fc.assert(
      fc.property(text, fc.constantFrom('=', '==', '!='), (wanted, operator) => {
        const parsed = parseFieldSelector(`spec.x${operator}${wanted.replace(/[\\,=]/g, '\\$&')},metadata.name=n`);
        expect(parsed[0]).toEqual({ field: 'spec.x', equal: operator !== '!=', value: wanted });
        expect(matchesFields(parsed, (field) => (field === 'spec.x' ? wanted : 'n'))).toBe(operator !== '!=');
      }),
      fuzzed(),
    );
  });

  it.each(['name', 'a=b=c', 'a=b\\', 'a=\\x'])('is a bad request when it is %j', (selector) =>
    expect(() => parseFieldSelector(selector)).toThrow(/invalid selector/),
  );
});

it('any text either parses or is a bad request', () => {
  const noise = fc.string({ unit: fc.constantFrom(...'a1,=!()<> \\/\n', 'in', 'notin') });
  fc.assert(
    fc.property(noise, fc.constantFrom(parseLabelSelector, parseFieldSelector), (text, parse) => {
      try {
        return Array.isArray(parse(text));
      } catch (error) {
        return hasStatus(error, 400);
      }
    }),
    fuzzed(2000),
  );
});
