import fc from 'fast-check';
import { expect, it } from 'vitest';
import { joinParts, ProtocolError, splitParts } from '../../../../lib/protocol/envelope.ts';
import { decodeSnapshot, encodeOutline, encodeSnapshot } from '../../../../lib/protocol/feed/snapshot.ts';
import { fuzzed, withBitFlipped } from '../../../support/properties.ts';
import { contentsOf, type Edit, edits, key, otherKey, TestFeed } from './test-feed.ts';

function feedOf(batch: readonly Edit[] = [{ name: 'a' }, { name: 'b', collection: 1, pods: [1, 2] }]): TestFeed {
  const feed = new TestFeed();
  feed.write(batch);
  return feed;
}

it('gives back any state, byte for byte', async () => {
  await fc.assert(
    fc.asyncProperty(edits, async (batch) => {
      const feed = feedOf(batch);
      const { state, entry } = await decodeSnapshot(await encodeSnapshot(feed), key);
      expect([contentsOf(state), entry.seq]).toEqual([contentsOf(feed.state), feed.entry.seq]);
    }),
    fuzzed(60),
  );
});

it('is of the moment when it was asked for, though the feed goes on', async () => {
  const feed = feedOf([...'abcd'].map((name) => ({ name, spec: name.repeat(300_000) })));
  const digest = feed.state.digest();
  const encoding = encodeSnapshot(feed);
  feed.write([{ name: 'd', deleted: true }, { name: 'a' }, { name: 'e' }]);
  expect((await decodeSnapshot(await encoding, key)).state.digest()).toBe(digest);
});

it('is refused when cut short at any byte', async () => {
  const whole = await encodeSnapshot(feedOf());
  for (let end = 0; end < whole.length; end++) {
    await expect(decodeSnapshot(whole.subarray(0, end), key)).rejects.toThrow(ProtocolError);
  }
});

it('never gives another state when a bit is flipped', async () => {
  const feed = feedOf();
  const whole = await encodeSnapshot(feed);
  for (let bit = 0; bit < whole.length * 8; bit += 5) {
    await decodeSnapshot(withBitFlipped(whole, bit), key).then(
      ({ state }) => expect(contentsOf(state)).toEqual(contentsOf(feed.state)),
      (error: unknown) => expect(error).toBeInstanceOf(ProtocolError),
    );
  }
});

it("is refused with another cluster's entry, a peer's own objects or a newer format", async () => {
  const whole = await encodeSnapshot(feedOf());
  await expect(decodeSnapshot(whole, otherKey)).rejects.toThrow("not this cluster's");

  const lie = feedOf([
    { name: 'a', spec: 'mine' },
    { name: 'b', collection: 1, pods: [1, 2] },
  ]);
  const runs = splitParts(await encodeSnapshot(lie)).slice(2);
  const forged = Buffer.concat([encodeOutline(feedOf()), joinParts(runs)]);
  await expect(decodeSnapshot(forged, key)).rejects.toThrow('does not match entry 2');

  const newer = Buffer.from(whole.toString('latin1').replace(/"format":\d/, '"format":9'), 'latin1');
  await expect(decodeSnapshot(newer, key)).rejects.toThrow('reads snapshots of format');
});

it('is refused when a few kilobytes expand without end', async () => {
  const feed = feedOf([{ name: 'a', spec: 'x'.repeat(15 * 2 ** 20) }]);
  const [, , run = Buffer.of()] = splitParts(await encodeSnapshot(feed));
  const bomb = Buffer.concat([encodeOutline(feed), joinParts(Array(1000).fill(run))]);
  await expect(decodeSnapshot(bomb, key)).rejects.toThrow('expands past');
});
