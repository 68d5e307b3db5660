import { expect, it, onTestFinished, vi } from 'vitest';
import { Freshness } from '../../../edge-agent/cache/freshness.ts';
import type { Pulse } from '../../../lib/protocol/pulse.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { Story } from './story.ts';
import { openStore } from './test-store.ts';

const timing = timingFor(50);

function pulseOf(seq: number, confirmedMsAgo = 0): Pick<Pulse, 'head' | 'tick'> {
  return { tick: 1_000_000, head: { seq, confirmedAt: 1_000_000 - confirmedMsAgo } };
}

/** On a replica at entry 1, and a clock that stands still. */
async function start(): Promise<{ story: Story; freshness: Freshness }> {
  const store = await openStore(await scratchFolder());
  const story = await Story.load(store);
  story.advanceReplica();
  vi.useFakeTimers();
  const scope = new Scope();
  onTestFinished(async () => {
    scope.abort();
    vi.useRealTimers();
    await store[Symbol.asyncDispose]();
  });
  const freshness = new Freshness(story.replica, () => timing);
  void freshness.run(scope.signal);
  return { story, freshness };
}

it('is fresh only once the replica has reached a confirmed head', async () => {
  const { story, freshness } = await start();
  freshness.confirm(pulseOf(2), performance.now());
  expect([freshness.isFresh, freshness.ageMs]).toEqual([false, undefined]);
  story.advanceReplica();
  await vi.advanceTimersByTimeAsync(0);
  expect([freshness.isFresh, freshness.ageMs]).toEqual([true, 0]);
});

it("counts the confirmation's own age and the pulse's journey, whatever the date does", async () => {
  const { freshness } = await start();
  freshness.confirm(pulseOf(1, 4000), performance.now() - 1000);
  vi.setSystemTime(0);
  expect(freshness.ageMs).toBe(5000);
  await vi.advanceTimersByTimeAsync(timing.stale - 5001);
  expect(freshness.isFresh).toBe(true);
  await vi.advanceTimersByTimeAsync(timing.ping);
  expect(freshness.isFresh).toBe(false);
});

it('is stale within 30 s of the feed stopping, though pulses keep coming', async () => {
  const { freshness } = await start();
  const seen: boolean[] = [];
  for (const stoppedMs of [0, 10_000, 20_000]) {
    freshness.confirm(pulseOf(1, stoppedMs), performance.now());
    seen.push(freshness.isFresh);
    await vi.advanceTimersByTimeAsync(10_000);
  }
  expect([...seen, freshness.isFresh]).toEqual([true, true, true, false]);
});

it('stays fresh for its time while any number of pulses name a head that it has not reached', async () => {
  const { freshness } = await start();
  freshness.confirm(pulseOf(1), performance.now());
  for (let seq = 2; seq < 50; seq++) freshness.confirm(pulseOf(seq), performance.now());
  expect(freshness.isFresh).toBe(true);
});
