// The changes to a pool that stop traffic or let its pods be evicted, which the operator is asked about first.
import type { PoolSpec } from '../../lib/operator/pools.ts';
import { parseDuration } from '../../lib/runtime/duration.ts';

export function switchedOffIn({ settings = {} }: PoolSpec): string[] {
  const isOff = {
    'the network': settings.network?.enabled === false,
    'the heartbeat relay': settings.heartbeatRelay === false,
    'the keeping of pods while dark': parseDuration(settings.keepPodsWhileDark ?? '') === 0,
  };
  return Object.entries(isOff).flatMap(([what, off]) => (off ? what : []));
}

/** Both are whole declarations, in which no `network` means that it is off. */
export function lostBetween(before: PoolSpec, after: PoolSpec): string[] {
  const offIn = ({ settings }: PoolSpec): string[] =>
    switchedOffIn({ settings: { ...settings, network: settings?.network ?? { enabled: false } } });
  const already = offIn(before);
  return offIn(after).filter((what) => !already.includes(what));
}
