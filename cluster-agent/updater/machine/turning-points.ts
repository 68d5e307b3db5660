// What a step has decided, for the log.
import type { Memory } from './memory.ts';
import { NEW_TRACK, type Track } from './track.ts';

export const WORDS = {
  tried: 'trying a new version',
  adopted: 'keeping the new version',
  failed: 'returning to the last good version',
  upgraded: 'Kubernetes has moved to another minor',
} as const;

export interface Turn {
  readonly kind: keyof typeof WORDS;
  /** Of a release, of the updater's image, or of Kubernetes. */
  readonly version: string;
  readonly pool?: string;
  readonly reason?: string;
}

function onTrack(before: Track, after: Track, pool?: string): Turn[] {
  const [was, is] = [before.trial?.release, after.trial?.release];
  if (was?.digest === is?.digest) return [];
  if (is) return [{ kind: 'tried', version: is.version, pool }];
  if (!was) return [];
  if (after.good?.digest === was.digest) return [{ kind: 'adopted', version: was.version, pool }];
  const reason = after.failed.find(({ digest }) => digest === was.digest)?.reason;
  return reason ? [{ kind: 'failed', version: was.version, pool, reason }] : [];
}

function onImage({ succession: before }: Memory, { succession: { attempt, failure } }: Memory): Turn[] {
  if (!before.attempt) return attempt ? [{ kind: 'tried', version: attempt.to }] : [];
  if (attempt) return [];
  return [{ kind: failure ? 'failed' : 'adopted', version: before.attempt.to, reason: failure?.reason }];
}

export function turnsBetween(before: Memory, after: Memory): Turn[] {
  const known = new Map(before.pools.map(({ name, track }) => [name, track]));
  const moved = before.minor && before.minor.settled !== after.minor?.settled ? after.minor : undefined;
  return [
    ...(moved ? [{ kind: 'upgraded', version: moved.gitVersion } as const] : []),
    ...onTrack(before.cluster, after.cluster),
    ...after.pools.flatMap(({ name, track }) => onTrack(known.get(name) ?? NEW_TRACK, track, name)),
    ...onImage(before, after),
  ];
}
