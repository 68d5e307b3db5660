// Who is in which wave, and so which release each cluster and pool takes. It needs nothing but labels and the rollout.
import { createHash } from 'node:crypto';
import { type Labels, matchesLabels, parseLabelSelector } from '../../lib/kube/selectors.ts';
import type { Take } from '../../lib/protocol/versions/assignment.ts';
import type { RolloutPlan, Wave } from '../../lib/protocol/versions/plan.ts';
import type { OpenedWave, Rollout } from './items.ts';

interface Labelled {
  readonly name: string;
  readonly labels: Labels;
}

/** The add-ons of a cluster or of one of its pools, or else a pool's agents. */
export interface Target {
  readonly cluster: Labelled;
  readonly pool?: Labelled;
  /** Present if the pool's agents are meant. */
  readonly agents?: object;
}

export interface NamedWave extends Wave {
  readonly name: string;
}

export const CANARY = 'canary';

export function wavesOf({ canary, waves = [] }: RolloutPlan): NamedWave[] {
  const middle = waves.map((wave, index) => ({ ...wave, name: `wave ${index + 1}` }));
  const first = canary ? [{ ...canary, name: CANARY }] : [];
  return [...first, ...middle, { name: canary || middle.length > 0 ? 'the rest' : 'all' }];
}

export function nameOf({ cluster, pool }: Target): string {
  return pool ? `${cluster.name}/${pool.name}` : cluster.name;
}

/** A fixed order that has nothing to do with how things are named, so that a share is a fair sample. */
function rankOf(target: Target): number {
  return createHash('sha256').update(nameOf(target)).digest().readUIntBE(0, 6);
}

const selects = (selector: string | undefined, { labels }: Labelled): boolean =>
  !selector || matchesLabels(parseLabelSelector(selector), labels);

/** For add-ons, a wave is of clusters or of pools. For agents, every wave is of pools. */
export const isOfKind = (wave: Wave, { pool, agents }: Target): boolean =>
  Boolean(agents) || Boolean(wave.pools) === Boolean(pool);

function isSelected(wave: Wave, target: Target): boolean {
  const { cluster, pool } = target;
  return isOfKind(wave, target) && selects(wave.clusters, cluster) && (!pool || selects(wave.pools, pool));
}

/** A wave of clusters brings their pools along. */
function admits(wave: Wave, opened: Pick<OpenedWave, 'cutoff' | 'agentCutoff'>, target: Target): boolean {
  const chosen = wave.pools || target.agents ? target : { cluster: target.cluster };
  const cutoff = target.agents ? opened.agentCutoff : opened.cutoff;
  return isSelected(wave, chosen) && (cutoff === undefined || rankOf(chosen) <= cutoff);
}

function cutoffAmong(selected: readonly Target[], { percent }: Wave): number | undefined {
  if (percent === undefined) return undefined;
  const ranks = selected.map(rankOf).sort((a, b) => a - b);
  return ranks[Math.ceil((ranks.length * percent) / 100) - 1] ?? -1;
}

/** Fixes what the wave's `percent` means, given the fleet as it is now. */
export function openWave(wave: Wave, targets: readonly Target[], at: number): OpenedWave {
  const selected = targets.filter((target) => isSelected(wave, target));
  const addons = selected.filter(({ agents }) => !agents);
  const cutoff = cutoffAmong(addons, wave);
  const agentCutoff = cutoffAmong(
    selected.filter(({ agents }) => agents),
    wave,
  );
  const admitted = addons.filter((target) => admits(wave, { cutoff }, target));
  return { at, cutoff, agentCutoff, clusters: new Set(admitted.map(({ cluster }) => cluster.name)).size };
}

/** The index of the first opened wave that admits the target. */
export function waveOf({ plan, opened }: Pick<Rollout, 'plan' | 'opened'>, target: Target): number | undefined {
  const index = wavesOf(plan).findIndex((wave, at) => {
    const opening = opened[at];
    return opening && admits(wave, opening, target);
  });
  return index < 0 ? undefined : index;
}

export const isActive = ({ state }: Rollout): boolean => state === 'running' || state === 'paused';
export const isReverted = ({ state }: Rollout): boolean => state === 'halted' || state === 'aborted';

export function takeOf(rollout: Rollout, target: Target): Take {
  const isAdmitted = isActive(rollout) && waveOf(rollout, target) !== undefined;
  return isAdmitted || rollout.state === 'complete' ? 'current' : 'previous';
}

/** How many waves had opened when one last moved the cluster, or may have moved one of its pools. */
export function wavesSeenBy(rollout: Rollout, cluster: Labelled): number {
  const own = waveOf(rollout, { cluster });
  const opened = wavesOf(rollout.plan).slice(0, rollout.opened.length);
  return 1 + (own ?? opened.findLastIndex((wave) => wave.pools && selects(wave.clusters, cluster)));
}
