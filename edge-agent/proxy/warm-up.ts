// A starting agent is moments from its first pulse. Holding pool-scope reads back for that long saves each client a
// list over the uplink. A node that finds its link dead does not wait.
import type { Timing } from '../../lib/protocol/timing.ts';
import { Notifier, Scope } from '../../lib/runtime/tasks.ts';
import type { Freshness } from '../cache/freshness.ts';
import { KUBELET } from './caller.ts';
import type { Upstream } from './upstream.ts';

export async function warmUp(
  isWarm: () => boolean,
  changes: readonly (Notifier | undefined)[],
  upstream: Upstream,
  longestMs: number,
  signal: AbortSignal,
): Promise<void> {
  using scope = new Scope(signal);
  const changed = new Notifier();
  for (const each of [...changes, upstream.changed]) each?.subscribe(() => changed.notify(), scope.signal);
  await changed.until(() => isWarm() || upstream.isInDoubt(KUBELET), scope.signal, longestMs);
}

export interface ReplicaWarmth {
  /** The replica is fresh, or a first pulse has had time to come. */
  readonly pulsed: Promise<void>;
  /** A node that has had its pulse, and is fetching what that names, gets longer: a snapshot takes seconds. */
  readonly settled: Promise<void>;
}

export function warmUpReplica(
  freshness: Pick<Freshness, 'isFresh' | 'isCatchingUp' | 'changed'>,
  upstream: Upstream,
  { reply, report }: Timing,
  signal: AbortSignal,
): ReplicaWarmth {
  const pulsed = warmUp(() => freshness.isFresh, [freshness.changed], upstream, reply, signal);
  const settled = pulsed.then(() =>
    warmUp(() => !freshness.isCatchingUp, [freshness.changed], upstream, 2 * report - reply, signal),
  );
  return { pulsed, settled };
}
