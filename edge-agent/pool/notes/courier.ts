// Takes statements to the cloud: the whole pool's on the leader, and its own on a member with no leader in sight.
import type { CloudSession } from '../../../lib/link/session.ts';
import { packBatch } from '../../../lib/protocol/notes/messages.ts';
import type { Timing } from '../../../lib/protocol/timing.ts';
import { Backoff, monotonicNow, sleep } from '../../../lib/runtime/tasks.ts';
import type { Postbag } from './postbag.ts';

export interface CourierParts {
  readonly bag: Postbag;
  readonly session: Pick<CloudSession, 'ask' | 'connected'>;
  readonly speaksFor: (node: string) => boolean;
  readonly timing: () => Timing;
}

export async function keepDelivering(
  { bag, session, speaksFor, timing }: CourierParts,
  signal: AbortSignal,
): Promise<void> {
  // It grows while there is always more to say, so that a section which flaps does not run up the site's bill.
  const floor = new Backoff(timing().ping, timing().grace);
  const retry = new Backoff(timing().reply, timing().reading);
  const isDue = (): boolean => session.connected && bag.owed(speaksFor).length > 0;
  while (!signal.aborted) {
    const idleSince = monotonicNow();
    await bag.changed.until(isDue, signal);
    if (monotonicNow() - idleSince >= timing().report) floor.reset();
    // Members act on the same pulse, and what they say then should share a message.
    await sleep(timing().ping, signal);
    if (signal.aborted || !isDue()) continue;
    const batch = bag.owed(speaksFor);
    const answer = await session.ask('pool', { type: 'notes' }, timing().report, signal, packBatch(batch));
    if (answer?.type === 'noted') {
      bag.delivered(batch, answer.lacks);
      retry.reset();
      await floor.wait(signal);
    } else {
      // A new connection need not wait out what the old one has earned.
      await bag.changed.until(() => !session.connected, signal, retry.next());
    }
  }
}
