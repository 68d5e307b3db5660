// Applies add-ons and their pools' copies in the order of their dependencies. A failure holds back only dependants.
import type { Unit } from '../../../lib/addons/render.ts';
import { POOL_LABEL } from '../../../lib/protocol/names.ts';
import type { Manifest } from '../../../lib/protocol/releases/manifest.ts';
import { groupKindOf } from '../../../lib/protocol/releases/manifest.ts';
import { forEachLimited } from '../../../lib/runtime/tasks.ts';
import { type Health, progressing } from '../health/conditions.ts';
import { type Change, WRITES } from './context.ts';
import { JOB, STAGES } from './policy.ts';
import { type StageContext, UnitRun } from './stages.ts';

export interface UnitResult {
  readonly unit: Unit;
  readonly changes: readonly (Change & { readonly health: Health })[];
  readonly isApplied: boolean;
  readonly health: Health;
}

const POOLS_AT_ONCE = 4;
const DARK: Health = { state: 'offline', message: 'no node of the pool is reachable' };

export const unitKey = (addon: string, pool = ''): string => `${addon}/${pool}`;
export const objectsOf = (unit: Unit): readonly Manifest[] => (unit.state === 'rendered' ? unit.objects : []);

function resultOf(unit: Unit, { results: changes, isApplied, health }: UnitRun, isDark: boolean): UnitResult {
  if (unit.state === 'failed')
    return { unit, changes, isApplied: false, health: { state: 'failed', message: unit.error } };
  const isRefused = changes.some(({ outcome }) => outcome === 'failed');
  return { unit, changes, isApplied, health: isDark && !isRefused ? DARK : health };
}

/** Why the unit must wait. A pool's copy waits for what the pools share, and for its dependencies' copies there. */
function holdOn(
  { addon, pool, dependsOn }: Unit,
  earlier: ReadonlyMap<string, () => UnitResult>,
  wait: boolean,
): Health | undefined {
  if (pool && earlier.get(unitKey(addon))?.().isApplied === false)
    return progressing('waits for the objects that its pools share');
  const blocker = dependsOn
    .flatMap((other) => [unitKey(other), unitKey(other, pool)])
    .flatMap((key) => earlier.get(key)?.() ?? [])
    .find(({ isApplied, health }) => !isApplied || (wait && health.state !== 'healthy'));
  if (!blocker) return undefined;
  const state = blocker.health.state === 'offline' ? 'offline' : 'progressing';
  return { state, message: `waits for add-on ${blocker.unit.addon}` };
}

export async function applyUnits(context: StageContext, units: readonly Unit[]): Promise<UnitResult[]> {
  const { nodes, wait, dryRun, inventory, signal } = context;
  const reachablePools = new Set(nodes.filter(({ reachable }) => reachable).map(({ labels }) => labels[POOL_LABEL]));
  const runs: UnitRun[] = [];
  /** By key: how each unit that has begun stands now. */
  const results = new Map<string, () => UnitResult>();
  const resultsOf = (some: readonly Unit[]): UnitResult[] =>
    some.flatMap(({ addon, pool }) => results.get(unitKey(addon, pool))?.() ?? []);

  // Where no backend is waited for, its webhook would refuse the add-ons that follow. So all of those come last.
  const stages = wait ? STAGES : STAGES.filter((stage) => stage !== 'registrations');
  const applyUnit = (unit: Unit): Promise<void> => {
    const run = new UnitRun(context, objectsOf(unit), dryRun ? undefined : holdOn(unit, results, wait));
    const isDark = unit.pool !== undefined && !reachablePools.has(unit.pool);
    runs.push(run);
    results.set(unitKey(unit.addon, unit.pool), () => resultOf(unit, run, isDark));
    return run.apply(stages);
  };
  for (const addon of new Set(units.map((unit) => unit.addon))) {
    const own = units.filter((unit) => unit.addon === addon);
    const [shared, copies] = [own.filter(({ pool }) => !pool), own.filter(({ pool }) => pool)];
    for (const unit of shared) await applyUnit(unit);
    await forEachLimited(copies, POOLS_AT_ONCE, applyUnit);
    // A Job may be gone in a moment, and then only the inventory knows that it has run.
    const changes = resultsOf(own).flatMap((result) => result.changes);
    const ranJob = changes.some(({ ref, outcome }) => WRITES.has(outcome) && groupKindOf(ref) === JOB);
    if (ranJob && !dryRun) await inventory.save(signal);
  }
  if (!wait) for (const run of runs) await run.apply(['registrations']);
  return resultsOf(units);
}
