import { expect, it } from 'vitest';
import { Outbox, type OutboxItem } from '../../../edge-agent/cache/outbox.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { openStore } from './test-store.ts';

function write(kind: OutboxItem['kind'], path: string, value: unknown = 1): Omit<OutboxItem, 'order'> {
  return { kind, owner: 'kubelet', path, content: { value } };
}

it('keeps one item an object, Nodes first and Events last, across restarts', async () => {
  const dir = await scratchFolder();
  for (const run of [
    [write('event', 'e'), write('pod', 'z'), write('pod', 'b')],
    [write('pod', 'z', 2), write('node', 'n')],
  ]) {
    await using store = await openStore(dir);
    const outbox = await Outbox.load(store);
    for (const each of run) await outbox.put(each, 'now');
  }
  await using store = await openStore(dir);
  const { all } = await Outbox.load(store);
  expect(all.map(({ path, content }) => `${path}${content.value}`)).toEqual(['n1', 'b1', 'z2', 'e1']);
});

it('keeps an item that was replaced while it was being sent', async () => {
  await using store = await openStore(await scratchFolder());
  const outbox = await Outbox.load(store);
  for (const path of ['a', 'b']) await outbox.put(write('pod', path), 'now');
  const taken = outbox.all;
  await outbox.put(write('pod', 'a', 2), 'now');
  await outbox.put(write('pod', 'b'), 'now');
  for (const item of taken) outbox.remove(item);
  expect((await Outbox.load(store)).all).toMatchObject([write('pod', 'a', 2)]);
});

it('refuses with 503 what it has no room for, and still takes replacements and other kinds', async () => {
  await using store = await openStore(await scratchFolder());
  const outbox = await Outbox.load(store);
  await Promise.all(Array.from({ length: 1000 }, (_, index) => outbox.put(write('event', `${index}`), 'now')));
  await expect(outbox.put(write('event', 'more'), 'now')).rejects.toMatchObject({ code: 503 });
  await expect(outbox.put(write('pod', 'a', '海'.repeat(50_000)), 'now')).rejects.toMatchObject({ code: 503 });
  await outbox.put(write('event', '0', 2), 'now');
  await outbox.put(write('pod', 'a'), 'now');
  expect(outbox.size).toBe(1001);
});
