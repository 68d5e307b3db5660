// Decides what a report does to a pool's leader lease.
import type { Report } from '../../lib/protocol/messages.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { leaderAt, type PoolLease } from './items.ts';

export type LeaseDecision =
  /** The sender leads: it was granted the lease, or renewed it. */
  | { readonly outcome: 'leads'; readonly lease: PoolLease }
  /** The sender wants a lease that another holds. It may have it after `retryMs`, if the holder stays silent. */
  | { readonly outcome: 'challenges'; readonly lease: PoolLease; readonly retryMs: number }
  | { readonly outcome: 'nothing'; readonly lease: PoolLease };

export function decideLease(
  lease: PoolLease,
  report: Report,
  sender: string,
  now: number,
  timing: Timing,
): LeaseDecision {
  const nothing = { outcome: 'nothing', lease } as const;
  // This is the fence. It also makes a repeated claim harmless, because the first one moved the epoch on.
  if (report.type === 'poll' || report.epoch !== lease.epoch) return nothing;

  const lead = (epoch: number): LeaseDecision => ({
    outcome: 'leads',
    lease: {
      epoch,
      leader: sender,
      expiresAt: now + timing.lease,
      grantedAt: epoch === lease.epoch ? lease.grantedAt : now,
      reportId: report.id,
      gone: report.gone ?? [],
      beats: lease.beats,
    },
  });
  // A lease that ran out can still be renewed if nobody took it, so an outage of the whole site changes no leader.
  if (report.type === 'renew')
    return lease.leader === sender && report.id > lease.reportId ? lead(lease.epoch) : nothing;

  const holder = leaderAt(lease, now);
  // Each new epoch costs two writes and a look at every Node, so a leader that keeps claiming has to wait its turn.
  if (holder === sender && lease.grantedAt !== undefined && now - lease.grantedAt < timing.ping) return nothing;
  if (holder === undefined || holder === sender) return lead(lease.epoch + 1);

  // A claimant's word that the leader is gone cannot be checked, so the leader is asked.
  const { at, claims } = lease.challenge ?? { at: now, claims: [] };
  const retryMs = Math.max(0, Math.ceil(at + timing.challenge - now));
  const first = claims.find(({ node }) => node === sender);
  if (!first) {
    const challenge = { at, claims: [...claims, { node: sender, id: report.id }] };
    return { outcome: 'challenges', lease: { ...lease, challenge }, retryMs };
  }
  // Only a member's second claim can win. That takes it a round trip, which a leader on the same slow link needs too.
  return retryMs === 0 && report.id !== first.id ? lead(lease.epoch + 1) : { outcome: 'challenges', lease, retryMs };
}
