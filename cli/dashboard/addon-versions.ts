// Which version of each add-on each cluster runs, from what the clusters last reported.
import type { ReportView } from '../../lib/operator/monitoring.ts';
import type { AddonReport } from '../../lib/protocol/versions/report.ts';

export interface AddonStanding {
  readonly name: string;
  /** An add-on that is rendered for each pool may be at several. */
  readonly versions: readonly string[];
  readonly state: 'healthy' | 'updating' | 'unhealthy';
  readonly message?: string;
}

export interface ClusterAddons extends Pick<ReportView, 'cluster' | 'state' | 'reportedAt'> {
  readonly kubernetes?: string;
  readonly channel?: string;
  readonly release?: string;
  /** Why it does not follow its channel, or what is wrong. */
  readonly remark?: string;
  readonly addons: readonly AddonStanding[];
}

function standingOf(name: string, entries: readonly AddonReport[]): AddonStanding {
  const unhealthy = entries.find(({ healthy }) => healthy === undefined);
  const updating = entries.find(({ healthy, desired }) => healthy !== desired);
  return {
    name,
    versions: [...new Set(entries.flatMap(({ applied }) => applied ?? []))],
    state: unhealthy ? 'unhealthy' : updating ? 'updating' : 'healthy',
    message: (unhealthy ?? updating)?.message,
  };
}

export function clusterAddons({ cluster, state, reportedAt, report }: ReportView): ClusterAddons {
  if (!report) return { cluster, state, addons: [] };
  const { kubernetes, channel, running, pinned, paused, problem, outcome } = report;
  const byName = new Map<string, AddonReport[]>();
  for (const entry of report.addons) byName.set(entry.name, [...(byName.get(entry.name) ?? []), entry]);
  const held = paused ? 'paused' : pinned && `pinned to ${pinned}`;
  return {
    ...{ cluster, state, reportedAt, kubernetes, channel },
    release: running,
    remark: problem ?? outcome?.message ?? held,
    addons: [...byName].map(([name, entries]) => standingOf(name, entries)),
  };
}
