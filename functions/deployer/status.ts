// The deployer's visits, as the operator API shows them.
import type { DeployerStatus } from '../../lib/operator/status/deployer.ts';
import type { Table } from '../platform/table.ts';
import { valuesByKey } from '../platform/table.ts';
import type { Cluster } from '../registry/items.ts';
import { isoTime } from '../registry/views.ts';
import { VISITS, type Visit } from './items.ts';
import { readUpdaterRelease, type UpdaterRelease } from './release.ts';
import { isDeployedTo } from './schedule.ts';

function statusOf(visit: Visit | undefined, release: UpdaterRelease | undefined): DeployerStatus {
  if (!release) return { state: 'waiting', message: "no version list names the updater's image" };
  if (!visit) return { state: 'waiting' };
  const times = {
    checkedAt: isoTime(visit.checkedAt),
    changedAt: visit.changedAt ? isoTime(visit.changedAt) : undefined,
  };
  if (visit.image !== release.image) return { state: 'waiting', message: 'the updater has a new image', ...times };
  return { state: visit.state, message: visit.message, ...times };
}

/** By the name of each cluster that the deployer serves. */
export async function readDeployerStatuses(
  table: Table,
  clusters: readonly Cluster[],
): Promise<Map<string, DeployerStatus>> {
  const served = clusters.filter(isDeployedTo);
  if (served.length === 0) return new Map();
  const [release, stored] = await Promise.all([readUpdaterRelease(table), table.query(VISITS)]);
  const visits = valuesByKey(stored);
  return new Map(served.map(({ name, uid }) => [name, statusOf(visits.get(uid), release)]));
}
