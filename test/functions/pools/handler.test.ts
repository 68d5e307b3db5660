import { describe, expect, it, vi } from 'vitest';
import { packBeats } from '../../../lib/protocol/beat.ts';
import { encodeMessage } from '../../../lib/protocol/envelope.ts';
import type { Report } from '../../../lib/protocol/messages.ts';
import { openRoster } from '../../../lib/protocol/roster.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';
import { startMockedPool } from './mock-nodes.ts';
import { TestPool } from './test-pool.ts';

const timing = timingFor(50);

function claimWith(changes: object): Buffer {
  const claim: Report = { type: 'claim', id: 1, epoch: 0, roster: 1 };
  return encodeMessage({ ...claim, ...changes });
}

describe('the lease', () => {
  it('has one leader in each epoch, however many claims race and repeat', async () => {
    const nodes = ['a', 'b', 'c', 'd', 'e', 'f'];
    const { platform, pool } = await startMockedPool(nodes);
    for (let epoch = 0; epoch < 4; epoch++) {
      const claims = [...nodes, ...nodes, ...nodes].map((node) => pool.report(node, { type: 'claim', epoch }));
      const told = new Set((await Promise.all(claims)).map((pulse) => `${pulse.leader} in ${pulse.epoch}`));
      expect([...told]).toEqual([`${(await pool.lease()).leader} in ${epoch + 1}`]);
      platform.clock.offsetMs += timing.lease;
    }
  });

  it('is put to its holder before it passes on, and then fences that holder', async () => {
    const { platform, api, pool } = await startMockedPool();
    await pool.report('a', { type: 'claim' });
    expect(await pool.report('b', { type: 'claim' })).toMatchObject({ leader: 'a', retryMs: timing.challenge });
    expect(pool.inbox('a').at(-1)?.type).toBe('challenge');
    platform.clock.offsetMs += timing.challenge;
    await pool.report('b', { type: 'claim' });

    const before = await pool.lease();
    const late = await pool.report('a', { type: 'renew', epoch: 1, gone: ['b'], beats: [pool.beat('c')] });
    expect(late).toMatchObject({ leader: 'b', epoch: 2 });
    expect(await pool.lease()).toEqual(before);
    expect(api.renewed).toEqual([]);
  });

  it('costs one write, one message and no call to the API server for a steady report', async () => {
    const { platform, api, pool } = await startMockedPool();
    await pool.report('a', { type: 'claim' });
    const put = vi.spyOn(platform.table, 'put');
    for (const record of [api.requests, platform.published, platform.sentEvents]) record.length = 0;
    await pool.report('a', { type: 'renew' });
    expect(put).toHaveBeenCalledTimes(1);
    expect(platform.published).toHaveLength(1);
    expect([api.requests, platform.sentEvents]).toEqual([[], []]);
  });

  it('passes on with no call to the API server while no node has changed its state', async () => {
    const { platform, api, pool } = await startMockedPool();
    await pool.report('a', { type: 'claim' });
    platform.clock.offsetMs += timing.lease;
    for (const record of [api.requests, platform.sentEvents]) record.length = 0;
    await pool.report('b', { type: 'claim' });
    expect(api.requests).toEqual([]);
    expect(platform.sentEvents).toMatchObject([
      { type: 'LeaderChanged', detail: { leader: 'b', previous: 'a', epoch: 2 } },
    ]);
  });

  it('is not given for a claim that Lambda held back', async () => {
    const { platform, pool } = await startMockedPool();
    const event = pool.event('a', claimWith({}));
    platform.clock.offsetMs += timing.report + 1;
    await pool.deliver(event);
    expect((await pool.lease()).epoch).toBe(0);
  });

  it('is answered with the roster too when the sender has an old one', async () => {
    const { pool } = await startMockedPool();
    await pool.report('a', { type: 'poll', roster: 0 });
    const rosters = pool.inbox('a').filter(({ type }) => type === 'roster');
    expect(rosters.map(({ body }) => openRoster(body, pool.clusterKey, 'leeds').version)).toEqual([1]);
  });
});

describe('heartbeats', () => {
  it('are relayed once each, for one write a report', async () => {
    const { platform, api, pool } = await startMockedPool();
    for (const node of ['b', 'c']) api.silentSince.set(node, platform.now());
    const beats = [pool.beat('b'), pool.beat('c')];
    expect((await pool.report('a', { type: 'claim', beats })).relayed).toEqual(['b', 'c']);
    await pool.report('a', { type: 'renew', beats });
    expect(api.renewed).toEqual(['b', 'c']);

    const put = vi.spyOn(platform.table, 'put');
    await pool.report('a', { type: 'renew', beats: [pool.beat('b'), pool.beat('c')] });
    expect(api.renewed).toEqual(['b', 'b', 'c', 'c']);
    expect(put).toHaveBeenCalledTimes(1);
  });

  it("are refused when forged, stale or another pool's, and the good one beside them still counts", async () => {
    const { platform, api, pool } = await startMockedPool();
    api.silentSince.set('c', platform.now());
    const york = await TestPool.register(platform, pool.cluster, 'york', ['b', 'z']);
    const stale = pool.beat('b', { tick: platform.now() - timing.tickLife - 1 });
    const beats = [pool.beat('a', { node: 'b' }), stale, york.beat('b'), york.beat('z'), pool.beat('c')];
    await pool.report('a', { type: 'claim', beats });
    expect(api.renewed).toEqual(['c']);
    expect(await pool.states()).toEqual({ a: 'direct', b: 'direct', c: 'relayed' });
  });

  it('are taken from a member that does not lead only for itself', async () => {
    const { api, pool } = await startMockedPool();
    await pool.report('b', { type: 'poll', beats: [pool.beat('b'), pool.beat('c')] });
    expect(api.renewed).toEqual(['b']);
  });

  it('are ignored where the relay is off', async () => {
    const { api, pool } = await startMockedPool(['a', 'b'], { heartbeatRelay: false });
    await pool.report('a', { type: 'claim', beats: [pool.beat('b')] });
    expect(api.renewed).toEqual([]);
  });

  it('are relayed even if the answer cannot be published', async () => {
    const { platform, api, pool } = await startMockedPool();
    vi.spyOn(platform.publisher, 'publish').mockRejectedValue(new Error('throttled'));
    await pool.deliver(pool.event('a', claimWith({ beats: [pool.beat('b')] })));
    expect(api.renewed).toEqual(['b']);
  });

  it('are recorded and answered while the API server is down', async () => {
    const { api, pool } = await startMockedPool();
    await pool.report('a', { type: 'claim' });
    api.down = true;
    expect(await pool.report('a', { type: 'renew', beats: [pool.beat('b')] })).toMatchObject({ leader: 'a' });
    expect(await pool.states()).toMatchObject({ b: 'relayed' });
  });
});

describe("a metered pool's pulse", () => {
  const metered = { metered: true };
  const riding = { uplink: true, ready: undefined };
  const claim: Report = { type: 'claim', id: 1, epoch: 0, roster: 1 };

  it('names those whose Leases were renewed, at the cost of one call each', async () => {
    const { api, pool } = await startMockedPool(['a', 'b', 'c'], metered);
    await pool.report('a', { type: 'claim' });
    api.requests.length = 0;
    const beats = [pool.beat('a', riding), pool.beat('b', riding), pool.beat('c', { ...riding, tick: 0 })];
    expect((await pool.report('a', { type: 'renew', beats })).renewed).toEqual(['a', 'b']);
    expect(api.requests).toHaveLength(2);
    expect((await pool.report('a', { type: 'renew', beats })).renewed).toEqual([]);
  });

  it('names nobody whose Lease is missing, or whom the API server failed', async () => {
    const { platform, api, pool: other } = await startMockedPool(['a']);
    const pool = await TestPool.register(platform, other.cluster, 'york', ['a', 'no-lease'], metered);
    const beats = () => [pool.beat('a', riding), pool.beat('no-lease', riding)];
    expect((await pool.report('a', { type: 'claim', beats: beats() })).renewed).toEqual(['a']);
    api.down = true;
    expect(await pool.report('a', { type: 'renew', beats: beats() })).toMatchObject({ leader: 'a', renewed: [] });
  });

  it('follows beats that came packed', async () => {
    const { api, pool } = await startMockedPool(['a', 'b'], metered);
    await pool.deliver(pool.event('a', encodeMessage(claim, packBeats([pool.beat('b', riding)]))));
    expect(api.renewed).toEqual(['b']);
  });

  it('comes with a refusal if those are damaged', async () => {
    const { pool } = await startMockedPool(['a'], metered);
    await pool.deliver(pool.event('a', encodeMessage(claim, Buffer.from('not deflated'))));
    expect(pool.inbox('a')).toMatchObject([{ reason: expect.stringMatching(/damaged/) }, { type: 'pulse' }]);
  });
});

describe('a refusal', () => {
  it.each<[string, string, Buffer, RegExp]>([
    ['an empty message', 'a', Buffer.alloc(0), /empty/],
    ['one that is not JSON', 'a', Buffer.from('\x01{"type":\n'), /not valid JSON/],
    ['an unknown type', 'a', claimWith({ type: 'abdicate' }), /malformed: type/],
    ['a node name that is a path', 'a', claimWith({ gone: ['../x'] }), /malformed: gone\.0/],
    ['too many names', 'a', claimWith({ gone: Array(101).fill('b') }), /malformed: gone/],
    ['an oversized header', 'a', claimWith({ padding: 'x'.repeat(140_000) }), /does not end within/],
    ['an unknown version', 'a', Buffer.concat([Buffer.of(2), claimWith({}).subarray(1)]), /version 2.*Upgrade/],
    ['a device that is no member', 'stranger', claimWith({}), /not a member of pool "leeds"/],
  ])('answers %s, and nothing is written', async (_, node, payload, reason) => {
    const { platform, pool } = await startMockedPool();
    const put = vi.spyOn(platform.table, 'put');
    await pool.deliver(pool.event(node, payload));
    expect(pool.inbox(node)).toMatchObject([{ type: 'refusal', reason: expect.stringMatching(reason) }]);
    expect(put).not.toHaveBeenCalled();
  });
});
