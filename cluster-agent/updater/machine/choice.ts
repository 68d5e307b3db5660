// Which release a cluster or a pool ought to run.
import type { BundleRef } from '../../../lib/protocol/releases/bundle.ts';
import { offerFor, type VersionList } from '../../../lib/protocol/releases/version-list.ts';
import type { Take } from '../../../lib/protocol/versions/assignment.ts';
import type { Config } from '../config.ts';
import type { Track } from './track.ts';

/** With no release for a side, whoever takes that side stays where it is. */
export interface Choice {
  readonly releases: Readonly<Partial<Record<Take, BundleRef>>>;
  readonly problem?: string;
}

function choosePinned(list: VersionList, pinned: string, minor: string | undefined, { good, trial }: Track): Choice {
  const offers = Object.values(list.channels).flatMap((lines) => (minor && lines[minor]) || []);
  // A pin outlasts the lists that name its release, and an upgrade of Kubernetes too.
  const known = [good, trial?.release, ...offers.flatMap(({ current, previous }) => [current, previous])];
  const release = known.find((candidate) => candidate?.version === pinned);
  if (release) return { releases: { current: release, previous: release } };
  const problem = `the pinned release ${pinned} does not run here, nor does list ${list.sequence} offer it for ${minor}`;
  return { releases: {}, problem };
}

export function choose(list: VersionList, config: Config, minor: string | undefined, cluster: Track): Choice {
  const { channel, paused, pinned } = config;
  if (paused) return { releases: {} };
  if (pinned) return choosePinned(list, pinned, minor, cluster);
  const offer = minor === undefined ? undefined : offerFor(list, channel, minor);
  if (offer) return { releases: offer };
  const channels = Object.keys(list.channels);
  const lack = channels.includes(channel)
    ? `release for Kubernetes ${minor ?? 'of this version'} on the channel ${channel}`
    : `channel "${channel}". It has: ${channels.join(', ') || 'none'}`;
  return { releases: {}, problem: `list ${list.sequence} has no ${lack}` };
}
