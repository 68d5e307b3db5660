// Decides which clusters the deployer visits, and when.
import { hasFeature } from '../../lib/operator/features.ts';
import type { Platform } from '../platform/ports.ts';
import { readAll, type Table, updateItem } from '../platform/table.ts';
import type { Cluster } from '../registry/items.ts';
import { VISITS, type Visit } from './items.ts';
import { readUpdaterRelease } from './release.ts';

/** In grace periods, as every interval is. By default these are 5 and 15 minutes. */
const USUAL_PAUSE = 6;
const LONGEST_PAUSE = 18;

/** A cluster that dials out gets its updater from the CLI. */
export function isDeployedTo(cluster: Cluster): boolean {
  return hasFeature(cluster, 'addons') && cluster.server !== undefined && !cluster.removing;
}

export function isVisitDue(last: Visit | undefined, image: string, now: number): boolean {
  return !last || last.image !== image || now >= last.nextAt;
}

/** A setback is looked into soon, and then ever more rarely. `chance`, from 0 to 1, spreads the fleet's visits out. */
export function pauseMs({ graceSeconds }: Pick<Cluster, 'graceSeconds'>, setbacks: number, chance: number): number {
  const periods = setbacks === 0 ? USUAL_PAUSE : Math.min(LONGEST_PAUSE, 2 ** (setbacks - 2));
  return Math.round(1000 * graceSeconds * periods * (0.75 + chance / 4));
}

export async function clustersToVisit(table: Table, clusters: readonly Cluster[], now: number): Promise<Cluster[]> {
  const candidates = clusters.filter(isDeployedTo);
  const release = candidates.length > 0 && (await readUpdaterRelease(table));
  if (!release) return [];
  const visits = await readAll(table, VISITS);
  return candidates.filter(({ uid }) => isVisitDue(visits.get(uid), release.image, now));
}

/** If the event is lost, the next dispatch sends another. */
export async function deployNow(
  { table, events }: Pick<Platform, 'table' | 'events'>,
  cluster: Cluster,
): Promise<void> {
  if (!isDeployedTo(cluster)) return;
  await updateItem(table, VISITS, cluster.uid, (last) => last && { ...last, nextAt: 0, setbacks: 0 });
  await events.put([{ type: 'DeployDue', detail: { clusters: [cluster.name] } }]);
}
