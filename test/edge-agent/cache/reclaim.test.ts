import { expect, it } from 'vitest';
import { Reclaimer } from '../../../edge-agent/cache/reclaim.ts';

const MEGABYTE = 1024 * 1024;

/** A heap whose young garbage any collection frees, and whose old garbage only a full one does. */
function heapWith(liveMb: number) {
  const heap = { live: liveMb * MEGABYTE, young: 0, old: 0, collections: { minor: 0, major: 0 } };
  const collect = (type: 'minor' | 'major'): void => {
    heap.collections[type]++;
    heap.young = 0;
    if (type === 'major') heap.old = 0;
  };
  const reclaimer = new Reclaimer(collect, () => heap.live + heap.young + heap.old);
  reclaimer.all();
  heap.collections = { minor: 0, major: 0 };
  return { heap, reclaimer };
}

it('collects nothing while nothing piles up', () => {
  const { heap, reclaimer } = heapWith(13);
  for (let turn = 0; turn < 100; turn++) reclaimer.all();
  expect(heap.collections).toEqual({ minor: 0, major: 0 });
});

it('needs no full collection for Buffers that die young', () => {
  const { heap, reclaimer } = heapWith(13);
  for (let turn = 0; turn < 100; turn++) {
    heap.young += MEGABYTE / 4;
    reclaimer.all();
    expect(heap.young).toBeLessThan(MEGABYTE);
  }
  expect(heap.collections.major).toBe(0);
});

it.each([
  [13, 3],
  [160, 20],
])('beside %i MB that lives, lets %i MB of old garbage build up between full collections', (liveMb, mostMb) => {
  const { heap, reclaimer } = heapWith(liveMb);
  for (let turn = 0; turn < 120; turn++) {
    heap.old += MEGABYTE;
    reclaimer.all();
    expect(heap.old).toBeLessThan(mostMb * MEGABYTE);
  }
  expect(heap.collections.major).toBe(120 / mostMb);
});
