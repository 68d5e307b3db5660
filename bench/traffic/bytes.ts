// Turns readings of the uplinks' counters into a phase's figures.
import type { Destination, Traffic } from '../../local/fleet/uplink.ts';
import { shareSaved, sum } from '../figures.ts';

/** One node's counters at one moment. */
export interface Reading {
  readonly uplink: Traffic;
  readonly nativeUplink: Traffic;
  /** How many reads of Services and EndpointSlices its agent has taken to the API server. */
  readonly upstreamReads: number;
  /** While its replica is stale, an agent passes its watchers through. */
  readonly fresh: boolean;
}

/** Each count is of both directions, over all nodes. */
export interface Bytes {
  readonly native: number;
  /** To and from the broker and the cloud; and `apiServer` too, if any agent passed a read through. */
  readonly rockpool: number;
  /** Leases, Node status and the like, which a node sends with or without Rockpool. */
  readonly apiServer: number;
  readonly passedThrough: boolean;
  readonly saved: number;
  /** The whole pool's bytes against the native bytes of a single node. */
  readonly savedAgainstOneNode: number;
  /** With every byte on the uplinks charged to Rockpool, so that it holds whatever `apiServer` was made of. */
  readonly savedAtWorst: number;
}

/** Both ways, over all the links. */
export function bytesTo(links: readonly Traffic[], ...destinations: Destination[]): number {
  return sum(links.flatMap((traffic) => destinations.map((to) => traffic[to].up + traffic[to].down)));
}

function total(readings: readonly Reading[], link: 'uplink' | 'nativeUplink', destination: Destination): number {
  return bytesTo(
    readings.map((reading) => reading[link]),
    destination,
  );
}

export function bytesBetween(before: readonly Reading[], after: readonly Reading[]): Bytes {
  const moved = (link: 'uplink' | 'nativeUplink', destination: Destination): number =>
    total(after, link, destination) - total(before, link, destination);
  const reads = (readings: readonly Reading[]): number => sum(readings.map(({ upstreamReads }) => upstreamReads));
  const native = moved('nativeUplink', 'api-server');
  const apiServer = moved('uplink', 'api-server');
  const cloud = moved('uplink', 'broker') + moved('uplink', 'cloud');
  // TLS hides which of the API server's bytes were such reads, so if there were any, all of them are counted.
  const passedThrough = reads(after) !== reads(before) || before.some(({ fresh }) => !fresh);
  const rockpool = cloud + (passedThrough ? apiServer : 0);
  return {
    native,
    rockpool,
    apiServer,
    passedThrough,
    saved: shareSaved(rockpool, native),
    savedAgainstOneNode: shareSaved(rockpool, native / after.length),
    savedAtWorst: shareSaved(cloud + apiServer, native),
  };
}
