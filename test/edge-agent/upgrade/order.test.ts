import { describe, expect, it } from 'vitest';
import type { Member, Standing } from '../../../edge-agent/upgrade/messages.ts';
import { downloaderOf, Order } from '../../../edge-agent/upgrade/order.ts';

const about = { wanted: '2.0.0', attempt: 0, stamp: 7, holds: [] };
const STANDINGS: Record<string, Standing | undefined> = {
  ready: { ...about, phase: 'waiting', ready: true },
  urgent: { ...about, phase: 'waiting', ready: true, urgent: true },
  outdated: { ...about, phase: 'waiting', ready: true, stamp: 6 },
  retrying: { ...about, phase: 'waiting', ready: true, attempt: 1 },
  fetching: { ...about, phase: 'fetching' },
  trial: { ...about, phase: 'trial' },
  retrial: { ...about, phase: 'trial', attempt: 1 },
  failed: { ...about, phase: 'failed' },
  refused: { ...about, phase: 'refused' },
  done: { phase: 'current', stamp: 7, holds: [] },
  starting: { phase: 'current', holds: [] },
  mute: undefined,
};

/** Each line is the seconds, who is in sight with the leader first, and after "=" whose turn it then is. */
function tell(...lines: string[]): void {
  const order = new Order();
  for (const line of lines) {
    const [situation = '', turn] = line.split(' = ');
    const [seconds, ...words] = situation.split(' ');
    const members = words.map((word, index) => {
      const [node = '', standing = ''] = word.split(':');
      return { node, leads: index === 0, cloud: true, standing: STANDINGS[standing] };
    });
    const roster = ['a', 'b', 'c'];
    expect(order.step(Number(seconds) * 1000, { members, roster, stamp: 7, patienceMs: 100_000 }), line).toBe(turn);
    if (turn) expect(order.isTrialInSight, line).toBe(false);
  }
}

describe('the order of an upgrade', () => {
  it('takes the followers one at a time, and then the leader', () =>
    tell(
      '0 a:ready c:ready b:ready = b',
      '1 a:ready c:ready b:trial',
      '2 a:ready c:ready',
      '3 a:ready c:ready b:starting',
      '4 a:ready c:ready b:done = c',
      '5 a:ready c:done b:done = a',
    ));

  it('does not take a turn away for a member that gets ready later', () =>
    tell('0 a:ready b:fetching c:ready = c', '1 a:ready b:ready c:ready = c'));

  it('waits only so long for a member that vanished in its turn', () =>
    tell(
      '0 a:ready b:ready c:ready = b',
      '1 a:ready c:ready = b',
      '100 a:ready c:ready = b',
      '101 a:ready c:ready = c',
    ));

  it('waits only so long for a member that stays in its trial, however often it comes and goes', () =>
    tell(
      '0 a:ready b:trial c:ready',
      '90 a:ready c:ready',
      '199 a:ready b:trial c:ready',
      '200 a:ready b:trial c:ready = c',
      '201 a:ready b:trial c:done = a',
    ));

  it("counts afresh for each of a member's trials", () =>
    tell(
      '0 a:ready b:trial',
      '150 a:ready b:ready = b',
      '160 a:ready b:trial',
      '300 a:ready b:trial',
      '400 a:ready b:retrial',
    ));

  it('does not wait for a member that died before its turn, or that refuses', () =>
    tell('0 a:ready b:fetching c:refused', '1 a:ready c:refused = a'));

  it.each(['fetching', 'outdated', 'mute'])('holds the leader back for a while for a follower that is %s', (state) =>
    tell(`0 a:ready b:${state}`, `99 a:ready b:${state}`, `100 a:ready b:${state} = a`),
  );

  it('lets a new leader wait for the trial of the old one', () =>
    tell('0 a:trial b:done c:ready', '1 b:done c:ready', '9 b:done a:done c:ready = c'));

  it('stops at a failure, even when that member is gone, but not for a retry or a way back', () =>
    tell(
      '0 a:ready b:failed c:ready',
      '500 a:ready c:ready',
      '501 a:ready b:starting c:ready',
      '502 a:ready c:retrying = c',
      '503 a:urgent c:done = a',
    ));

  it('forgets the failure of a member that has left the pool', () => tell('0 a:ready x:failed', '1 a:ready = a'));
});

describe('the member that downloads', () => {
  const member = (node: string, { leads = false, cloud = true, started = false, stuck = false } = {}): Member => ({
    ...{ node, leads, cloud },
    standing: { ...about, phase: 'fetching', seeks: { digest: 'd', started, stuck } },
  });

  it.each([
    ['the leader', [member('a'), member('b', { leads: true })], 'b'],
    ['one that has begun, under a new leader', [member('a', { leads: true }), member('b', { started: true })], 'b'],
    ['another, if that is stuck', [member('a', { leads: true, started: true, stuck: true }), member('b')], 'b'],
    ['the first that reaches the cloud', [member('a', { cloud: false }), member('c'), member('b')], 'b'],
  ])('is %s', (_, members, node) => {
    expect(downloaderOf('d', members)).toBe(node);
    expect(downloaderOf('another', members)).toBeUndefined();
  });
});
