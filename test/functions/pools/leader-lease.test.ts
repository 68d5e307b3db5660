import { describe, expect, it } from 'vitest';
import { leaderAt, NO_LEASE, type PoolLease } from '../../../functions/pools/items.ts';
import { decideLease, type LeaseDecision } from '../../../functions/pools/leader-lease.ts';
import type { Report } from '../../../lib/protocol/messages.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';

const timing = timingFor(50);

/** A lease that `a` claimed at time 0, and the reports that follow. */
class Story {
  lease: PoolLease = NO_LEASE;
  #lastId = 0;

  constructor() {
    this.at(0, 'a', 'claim');
  }

  at(now: number, sender: string, type: Report['type'], fields: Partial<Report> = {}): LeaseDecision {
    const report = { type, id: ++this.#lastId, epoch: this.lease.epoch, roster: 1, ...fields };
    const decision = decideLease(this.lease, report, sender, now, timing);
    this.lease = decision.lease;
    return decision;
  }
}

describe('the leader lease', () => {
  it('goes to the first claimant, and runs out unless it is renewed', () => {
    const story = new Story();
    expect(story.lease).toMatchObject({ leader: 'a', epoch: 1 });
    expect(leaderAt(story.lease, timing.lease)).toBeUndefined();
    story.at(10_000, 'a', 'renew');
    expect(leaderAt(story.lease, timing.lease)).toBe('a');
    expect(story.lease.epoch).toBe(1);
  });

  it('goes to a claimant at once when it has run out', () => {
    expect(new Story().at(timing.lease, 'b', 'claim')).toMatchObject({ lease: { leader: 'b', epoch: 2 } });
  });

  it('gives a holder that keeps claiming one new epoch a second', () => {
    const story = new Story();
    for (let now = 10; now <= 3000; now += 10) story.at(now, 'a', 'claim');
    expect(story.lease).toMatchObject({ leader: 'a', epoch: 4 });
  });

  it('stays with its holder through an outage of the whole site', () => {
    expect(new Story().at(3_600_000, 'a', 'renew')).toMatchObject({ outcome: 'leads', lease: { epoch: 1 } });
  });

  it('passes to a claimant once the holder has left a challenge unanswered', () => {
    const story = new Story();
    expect(story.at(1000, 'b', 'claim')).toMatchObject({ outcome: 'challenges', retryMs: timing.challenge });
    expect(story.at(1500, 'c', 'claim')).toMatchObject({ outcome: 'challenges', retryMs: timing.challenge - 500 });
    expect(story.at(1000 + timing.challenge, 'b', 'claim')).toMatchObject({ lease: { leader: 'b', epoch: 2 } });
    expect(story.at(1001 + timing.challenge, 'c', 'claim', { epoch: 1 }).outcome).toBe('nothing');
  });

  it("does not pass on a member's first claim, or a repeat of it, however old the challenge", () => {
    const story = new Story();
    story.at(1000, 'b', 'claim', { id: 7 });
    expect(story.at(5000, 'b', 'claim', { id: 7 })).toMatchObject({ outcome: 'challenges', retryMs: 0 });
    expect(story.at(5000, 'c', 'claim')).toMatchObject({ outcome: 'challenges', retryMs: 0 });
    expect(story.at(5100, 'c', 'claim')).toMatchObject({ lease: { leader: 'c', epoch: 2 } });
  });

  it('stays with a holder that answers each challenge', () => {
    const story = new Story();
    for (let now = 1000; now < 60_000; now += timing.challenge) {
      expect(story.at(now, 'b', 'claim').outcome).toBe('challenges');
      expect(story.at(now + 100, 'a', 'renew').outcome).toBe('leads');
    }
    expect(story.lease).toMatchObject({ leader: 'a', epoch: 1 });
  });

  it('gives a restarted holder a new epoch, in which its ids start again', () => {
    const story = new Story();
    story.at(1000, 'a', 'renew', { id: 900 });
    expect(story.at(2000, 'a', 'claim', { id: 5 })).toMatchObject({ lease: { epoch: 2 } });
    expect(story.at(2001, 'a', 'renew', { id: 901, epoch: 1 }).outcome).toBe('nothing');
    expect(story.at(3000, 'a', 'renew', { id: 6 }).outcome).toBe('leads');
  });

  it('keeps the later of two reports that swap places', () => {
    const story = new Story();
    story.at(1000, 'a', 'renew', { id: 8 });
    story.at(1001, 'a', 'renew', { id: 7, gone: ['b'] });
    expect(story.lease.gone).toEqual([]);
  });

  it.each<[string, string, Report['type'], Partial<Report>]>([
    ['a poll', 'b', 'poll', {}],
    ['a repeat of the claim', 'a', 'claim', { epoch: 0 }],
    ['a renewal with a used id', 'a', 'renew', { id: 1 }],
    ["another member's renewal", 'b', 'renew', {}],
    ['a claim on an epoch to come', 'b', 'claim', { epoch: 7 }],
  ])('is not written for %s', (_, sender, type, fields) => {
    const story = new Story();
    const before = story.lease;
    expect(story.at(timing.lease, sender, type, fields).outcome).toBe('nothing');
    expect(story.lease).toBe(before);
  });
});
