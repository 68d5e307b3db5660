import { expect, it } from 'vitest';
import { Election } from '../../../edge-agent/pool/election.ts';
import { timingFor } from '../../../lib/protocol/timing.ts';

const timing = timingFor(50);
const around = { timing, connected: true, peers: [], preferred: [], news: false, random: 0.5 };

it('claims again when the cloud answers its renewals and grants none, as after a claim from before a restart', () => {
  const election = new Election('a');
  const sent: string[] = [];
  let lease = { epoch: 0, expiresAt: 0 };
  for (let now = 0; now < 3 * timing.lease && lease.epoch < 2; now += 200) {
    const { send } = election.step(now, around);
    if (!send) continue;
    sent.push(send);
    if (send === 'claim') lease = { epoch: lease.epoch + 1, expiresAt: now + timing.lease };
    const leader = now < lease.expiresAt ? 'a' : undefined;
    election.hear(now, { pool: 'shop', tick: now, epoch: lease.epoch, leader }, timing, { sentAt: now });
  }
  expect(sent.join()).toMatch(/^poll,claim(,renew)+,claim$/);
});
