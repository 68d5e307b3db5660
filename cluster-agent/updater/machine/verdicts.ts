// Reads the manager's status as a verdict on the cluster's release, and on each pool's.
import type { PoolStatus, Progress, Status } from '../../state/status.ts';
import { targetId } from '../../state/target.ts';
import type { Observation } from '../ports.ts';
import { isRunning, type Plan } from './plan.ts';
import type { Verdict } from './track.ts';

export interface Verdicts {
  readonly cluster: Verdict;
  pool(name: string): Verdict;
}

const AWAY: Verdict = { kind: 'waiting', message: 'its nodes are away', isAway: true };
const WELL: Verdict = { kind: 'seen', ailing: [], retuned: [] };

const ails = ({ state }: Pick<Progress, 'state'>): boolean => state === 'progressing' || state === 'failed';

/** An add-on cannot be updated while one that it depends on ails, so the fault is that one's. */
function blaming({ addons }: Status, culprits: readonly Progress[], message: string | undefined): Verdict {
  const rows = new Map(addons.filter(ails).map((addon) => [addon.name, addon]));
  const needsOf = (name: string): string[] => rows.get(name)?.dependsOn?.filter((other) => rows.has(other)) ?? [];
  const reached = new Set(culprits.map(({ name }) => name));
  for (const name of reached) for (const other of needsOf(name)) reached.add(other);
  const causes = [...reached].filter((name) => needsOf(name).length === 0);
  // What users did under the cluster's release excuses nothing in a pool that is on another.
  const retuned = causes.filter((name) => rows.get(name)?.retuned && rows.get(name)?.desired === culprits[0]?.desired);
  return { kind: 'seen', ailing: causes.length > 0 ? causes : ['the whole release'], retuned, message };
}

function onCluster(status: Status): Verdict {
  if (status.state === 'offline') return AWAY;
  if (!ails(status)) return WELL;
  const addons = status.addons.filter(ails);
  const wide = addons.filter(({ perPool }) => !perPool);
  const culprits = wide.length > 0 ? wide : addons;
  const [first] = culprits;
  return blaming(status, culprits, status.message ?? (first && `${first.name}: ${first.message ?? first.state}`));
}

function onPool(status: Status, pool: PoolStatus | undefined): Verdict {
  if (!pool || pool.state === 'offline') return AWAY;
  return ails(pool) ? blaming(status, pool.addons.filter(ails), pool.message) : WELL;
}

function silence(kind: 'down' | 'silent', message: string): Verdicts {
  // A manager that does not work is the fault of the cluster's release, and of no pool's.
  return { cluster: { kind, message }, pool: () => ({ kind: 'waiting', message }) };
}

/** A status counts only if it is about this very target, and the release's own manager is running. */
export function verdictsOn({ target, manager: managerImage }: Plan, { manager, status }: Observation): Verdicts {
  if (!isRunning(manager, managerImage)) {
    const trouble = manager?.image === managerImage && manager.trouble;
    return silence('down', `the manager ${managerImage} is not ready${trouble ? ` (${trouble})` : ''}`);
  }
  if (status?.target !== targetId(target)) return silence('silent', 'the manager has not acted on it');
  const pools = new Map(status.pools.map((pool) => [pool.name, pool]));
  return { cluster: onCluster(status), pool: (name) => onPool(status, pools.get(name)) };
}
