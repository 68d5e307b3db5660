// Refuses a declaration whose ranges overlap others that its cluster would reach.
import { forEachLimited } from '../../lib/runtime/tasks.ts';
import { Refusal } from '../platform/http.ts';
import type { Platform } from '../platform/ports.ts';
import { Atlases, type Chart } from './atlas.ts';
import { readOverlayRange } from './blocks.ts';
import {
  type Claim,
  claimsOf,
  describeClash,
  firstClash,
  OVERLAY_OWNER,
  podsOfCluster,
  servicesOfCluster,
} from './claims.ts';
import { HEADS } from './items.ts';

export function claimsIn(chart: Pick<Chart, 'cluster' | 'podRanges' | 'serviceRanges'>): Claim[] {
  const { cluster, podRanges, serviceRanges } = chart;
  return [...claimsOf(podsOfCluster(cluster), podRanges), ...claimsOf(servicesOfCluster(cluster), serviceRanges)];
}

export function refuseOverlap(ours: readonly Claim[], theirs: readonly Claim[], fix: string): void {
  const clash = firstClash(ours, theirs);
  if (clash) throw new Refusal(409, `${describeClash(clash)}. ${fix}`);
}

export async function refuseOverlay({ table }: Platform, claims: readonly Claim[]): Promise<void> {
  const overlay = claimsOf(OVERLAY_OWNER, [await readOverlayRange(table)]);
  refuseOverlap(claims, overlay, 'Move the overlay with "rockpool network set --overlay-range".');
}

/** As they were when each cluster's maps were last drawn. */
export async function knownClaims(platform: Platform, clusters: readonly string[]): Promise<Claim[]> {
  const atlases = new Atlases(platform.blobs);
  const claims: Claim[] = [];
  await forEachLimited(clusters, 32, async (name) => {
    const head = await platform.table.get(HEADS, name);
    const atlas = head && (await atlases.read(name, head.value));
    if (atlas) claims.push(...claimsIn(atlas.chart));
  });
  return claims;
}
