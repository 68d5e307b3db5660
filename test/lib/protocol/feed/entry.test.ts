import { brotliCompressSync, constants } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ProtocolError } from '../../../../lib/protocol/envelope.ts';
import { applyEntry, type Entry, openEntry, sealEntry } from '../../../../lib/protocol/feed/entry.ts';
import { seal } from '../../../../lib/protocol/signatures.ts';
import { fuzzed, withBitFlipped } from '../../../support/properties.ts';
import { contentsOf, edits, emptyState, key, otherKey, TestFeed } from './test-feed.ts';

it('takes a replica through any history, byte for byte', () => {
  fc.assert(
    fc.property(fc.array(edits, { maxLength: 5 }), (batches) => {
      const [feed, replica] = [new TestFeed(), emptyState()];
      for (const batch of batches) {
        const applied = applyEntry(replica, openEntry(feed.write(batch).sealed, key));
        expect(applied.map(({ object, deleted }) => ({ name: object.name, deleted }))).toEqual(
          batch.map(({ name, deleted }) => ({ name, deleted })),
        );
        expect(contentsOf(replica)).toEqual(contentsOf(feed.state));
      }
    }),
    fuzzed(60),
  );
});

it('keeps its number, time and relisted collections', () => {
  const relisted = [{ collection: 1, version: '18446744073709551615' }];
  const entry = sealEntry({ ...new TestFeed().entry, seq: 2 ** 40, time: 1_800_000_000_123, relisted }, key);
  expect(openEntry(entry.sealed, key)).toEqual(entry);
});

it('does not open when forged, altered, cut short or of a newer format', () => {
  const entry = new TestFeed().write([{ name: 'a' }]);
  expect(() => openEntry(sealEntry(entry, otherKey).sealed, key)).toThrow("not this cluster's");
  expect(() => openEntry(withBitFlipped(entry.sealed, 700), key)).toThrow("not this cluster's");
  expect(() => openEntry(entry.sealed.subarray(0, -1), key)).toThrow("not this cluster's");
  expect(() => openEntry(seal('feed', Buffer.of(8, 2, 255, 255), key), key)).toThrow(/format 2.*Upgrade/);
});

const bomb = (): Buffer =>
  brotliCompressSync(Buffer.alloc(257 * 2 ** 20), { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } });

it.each<[string, (next: Entry, feed: TestFeed) => Entry, RegExp]>([
  ['comes after a gap', (_, feed) => feed.write([{ name: 'z' }]), /does not follow|cannot be read/],
  ['has the wrong digest', (next) => ({ ...next, digest: 'AAAA' }), /does not follow/],
  ['starts the feed afresh', (next) => ({ ...next, changes: undefined }), /starts afresh/],
  ['is cut short', (next) => ({ ...next, changes: next.changes?.subarray(0, -3) }), /cannot be read/],
  ['relists what is not there', (next) => ({ ...next, relisted: [{ collection: 9, version: '1' }] }), /no collection/],
  ['expands hugely', (next) => ({ ...next, changes: bomb() }), /cannot be read/],
])('changes nothing if it %s', (_, spoil, reason) => {
  const [feed, replica] = [new TestFeed(), emptyState()];
  applyEntry(replica, feed.write([{ name: 'a' }, { name: 'b' }]));
  const before = [contentsOf(replica), replica.digest()];
  const next = feed.write([{ name: 'a', spec: 1 }, { name: 'b', deleted: true }, { name: 'c' }, { name: 'a' }]);
  const spoilt = spoil(next, feed);
  const refusal = { name: ProtocolError.name, message: expect.stringMatching(reason) };
  expect(() => applyEntry(replica, spoilt)).toThrow(expect.objectContaining(refusal));
  expect([contentsOf(replica), replica.digest()]).toEqual(before);
  expect(applyEntry(replica, next)).toHaveLength(4);
});
