import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { KUBELET } from '../../../edge-agent/proxy/caller.ts';
import { FeedWait } from '../../../edge-agent/proxy/feed-wait.ts';
import { Sources } from '../../../edge-agent/proxy/reads/sources.ts';
import { warmUpReplica } from '../../../edge-agent/proxy/warm-up.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { Notifier, Scope } from '../../../lib/runtime/tasks.ts';

const timing = timingFor(50);
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

/** A node whose replica is stale, on a clock that stands still. */
function startNode() {
  vi.useFakeTimers();
  const lifetime = new Scope();
  onTestFinished(() => {
    lifetime.abort();
    vi.useRealTimers();
  });
  const freshness = { isFresh: false, isCatchingUp: false, changed: new Notifier() };
  const upstream = { reachable: true, changed: new Notifier(), isInDoubt: () => !upstream.reachable };
  const wait = new FeedWait(freshness, upstream, () => timing);
  void wait.run(lifetime.signal);
  const replica = {
    name: 'replica',
    has: () => true,
    isCurrent: () => freshness.isFresh,
    changed: [freshness.changed],
  };
  const sources = new Sources(replica, () => ({ name: 'upstream' }), upstream, KUBELET, wait);
  const setLink = (reachable: boolean): void => {
    upstream.reachable = reachable;
    upstream.changed.notify();
  };
  return {
    ...{ freshness, upstream, wait, sources, setLink, signal: lifetime.signal },
    watchSource: (): string => sources.forChanges({}).name,
    setFresh(isFresh: boolean): void {
      freshness.isFresh = isFresh;
      freshness.changed.notify();
    },
    async outage(ms = 60_000): Promise<void> {
      setLink(false);
      await pass(ms);
      setLink(true);
      await pass(0);
    },
  };
}

describe('when the uplink returns', () => {
  it('calls the cloud at once, and leaves a watch on the replica until that is fresh', async () => {
    const { wait, sources, signal, setLink, setFresh, watchSource } = startNode();
    const returned = vi.fn();
    wait.returned.subscribe(returned, signal);
    setLink(false);
    const onReplica = sources.whileChosen({}, signal);
    await pass(600_000);
    setLink(true);
    await pass(timing.report - 1);
    expect(returned).toHaveBeenCalledOnce();
    setFresh(true);
    await pass(600_000);
    expect([onReplica.signal.aborted, watchSource()]).toEqual([false, 'replica']);
    setFresh(false);
    expect(watchSource()).toBe('upstream');
  });

  it.each([
    ['is not heard of', false, timing.report],
    ['is heard of, and does not come', true, 2 * timing.report],
  ])('moves it to the API server if the feed %s', async (_, isCatchingUp, ms) => {
    const { freshness, sources, signal, outage, watchSource } = startNode();
    await outage();
    freshness.isCatchingUp = isCatchingUp;
    const onReplica = sources.whileChosen({}, signal);
    await pass(ms - 1);
    expect(onReplica.signal.aborted).toBe(false);
    await pass(1);
    expect([onReplica.signal.aborted, watchSource()]).toEqual([true, 'upstream']);
  });

  it('does not wait after a dead connection was merely replaced', async () => {
    const { outage, watchSource } = startNode();
    await outage(timing.linkSilence - 1);
    expect(watchSource()).toBe('upstream');
  });

  it('waits no longer in all on a link that flaps, until the replica has been fresh again', async () => {
    const { outage, setFresh, watchSource } = startNode();
    const seen: string[] = [];
    for (let flap = 0; flap < 4; flap++) {
      await outage();
      seen.push(watchSource());
      await pass(timing.report * 0.6);
    }
    expect(seen).toEqual(['replica', 'replica', 'upstream', 'upstream']);
    for (const isFresh of [true, false]) setFresh(isFresh);
    await outage();
    expect(watchSource()).toBe('replica');
  });

  it('holds a new read meanwhile, and lets it go at once if the link fails again', async () => {
    const { wait, signal, outage, setLink } = startNode();
    await outage();
    const released = vi.fn();
    void wait.untilOver(signal).then(released);
    await pass(1000);
    expect(released).not.toHaveBeenCalled();
    setLink(false);
    await pass(0);
    expect(released).toHaveBeenCalled();
  });
});

it.each([
  ['no pulse comes', false, timing.reply],
  ['a snapshot is on its way', true, 2 * timing.report],
])('holds the first reads of a starting agent for a bounded time when %s', async (_, isCatchingUp, ms) => {
  const { freshness, upstream, signal } = startNode();
  freshness.isCatchingUp = isCatchingUp;
  const released = vi.fn();
  void warmUpReplica(freshness, upstream, timing, signal).settled.then(released);
  await pass(ms - 1);
  expect(released).not.toHaveBeenCalled();
  await pass(1);
  expect(released).toHaveBeenCalled();
});
