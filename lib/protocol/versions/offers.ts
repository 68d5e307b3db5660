// Works out each line's `previous` release. The CLI does it to sign a list, and the cloud again to check it.
import { lookUp } from '../../runtime/records.ts';
import type { BundleRef } from '../releases/bundle.ts';
import { DEFAULT_CHANNEL, type Offer, type VersionList } from '../releases/version-list.ts';
import type { Take } from './assignment.ts';

export type Channels = VersionList['channels'];

/** One release for each channel and minor. */
export type Baseline = Readonly<Record<string, Readonly<Record<string, BundleRef>>>>;

export interface Change {
  readonly channel: string;
  readonly minor: string;
  readonly from?: string;
  readonly to: string;
}

/** One side of every offer. */
export function sideOf(channels: Channels, side: Take): Baseline {
  const lines = (offers: Record<string, Offer>): Record<string, BundleRef> =>
    Object.fromEntries(Object.entries(offers).flatMap(([minor, offer]) => (offer[side] ? [[minor, offer[side]]] : [])));
  return Object.fromEntries(Object.entries(channels).map(([channel, offers]) => [channel, lines(offers)]));
}

function releaseFor(releases: Baseline, channel: string, minor: string): BundleRef | undefined {
  return lookUp(releases, channel)?.[minor] ?? releases[DEFAULT_CHANNEL]?.[minor];
}

/**
 * A line that does not change has the same release on both sides. A channel that goes back to following the default
 * one keeps a line of its own for this list, or its clusters would drop to the default's previous release at once.
 */
export function withPrevious(wanted: Baseline, baseline: Baseline): Channels {
  const offersOf = (channel: string, own: Baseline[string]): [string, Offer][] =>
    Object.entries({ ...wanted[DEFAULT_CHANNEL], ...own }).flatMap(([minor, current]) => {
      const previous = releaseFor(baseline, channel, minor);
      const follows = !own[minor] && previous?.digest === releaseFor(baseline, DEFAULT_CHANNEL, minor)?.digest;
      return follows ? [] : [[minor, { current, ...(previous && { previous }) }]];
    });
  return Object.fromEntries(
    Object.entries(wanted).map(([channel, own]) => [channel, Object.fromEntries(offersOf(channel, own))]),
  );
}

export function changesOf(channels: Channels): Change[] {
  return Object.entries(channels).flatMap(([channel, offers]) =>
    Object.entries(offers)
      .filter(([, { current, previous }]) => current.digest !== previous?.digest)
      .map(([minor, { current, previous }]) => ({ channel, minor, from: previous?.version, to: current.version })),
  );
}
