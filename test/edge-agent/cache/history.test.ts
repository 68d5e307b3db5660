import fc from 'fast-check';
import { expect, it } from 'vitest';
import { History } from '../../../edge-agent/cache/history.ts';
import type { AppliedChange } from '../../../lib/protocol/feed/state.ts';
import { seeded } from '../../support/properties.ts';
import { objectOf } from './story.ts';

const MEGABYTE = Buffer.alloc(1024 * 1024);

function changeAt(version: number, json = MEGABYTE): AppliedChange {
  return { collection: 0, deleted: false, previous: undefined, object: { ...objectOf('a', version), json } };
}

it('has every later event of any version that it reaches', () => {
  const step = fc.record({ gap: fc.integer({ min: 1, max: 9 }), bytes: fc.nat(MEGABYTE.length), ms: fc.nat(2000) });
  fc.assert(
    fc.property(fc.array(step, { size: 'medium' }), fc.nat(300), (steps, cursor) => {
      const history = new History('0');
      let [version, now] = [0, 0];
      const later: number[] = [];
      for (const { gap, bytes, ms } of steps) {
        [version, now] = [version + gap, now + ms];
        history.add(changeAt(version, MEGABYTE.subarray(0, bytes)), now);
        if (version > cursor) later.push(version);
      }
      const after = history.allAfter(`${cursor}`);
      expect(history.reaches(`${cursor}`)).toBe(after.length === later.length);
      expect(after.map(({ object }) => Number(object.resourceVersion))).toEqual(
        later.slice(later.length - after.length),
      );
      expect(history.firstAfter(`${cursor}`) === after[0]).toBe(true);
    }),
    seeded(),
  );
});

it('holds a burst up to a limit, and shrinks again afterwards', () => {
  const history = new History('0');
  for (let version = 1; version <= 100; version++) history.add(changeAt(version), 0);
  expect(history.allAfter('0').length).toBe(47);
  history.add(changeAt(101), 5000);
  expect(history.allAfter('0').length).toBe(3);
  expect(history.floor).toBe('98');
});

it('lets go of events after five minutes, but for the last hundred', () => {
  const history = new History('0');
  for (let version = 1; version <= 1000; version++) history.add(changeAt(version, Buffer.from('{}')), version * 1000);
  expect(history.floor).toBe('699');
  history.trim(86_400_000);
  expect(history.floor).toBe('900');
});
