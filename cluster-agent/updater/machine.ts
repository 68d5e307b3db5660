// The updater's decisions: from what it remembers, was told and sees, to what the cluster should hold. No I/O.
import type { BundleRef } from '../../lib/protocol/releases/bundle.ts';
import type { VersionList } from '../../lib/protocol/releases/version-list.ts';
import type { Assignment } from '../../lib/protocol/versions/assignment.ts';
import type { Target } from '../state/target.ts';
import { CONFIG_NAME, parseConfig } from './config.ts';
import { type Choice, choose } from './machine/choice.ts';
import type { Memory, Tracks } from './machine/memory.ts';
import { followMinor } from './machine/minor.ts';
import { planOf, sequence } from './machine/plan.ts';
import { imageToDeploy, succeed } from './machine/succession.ts';
import { aim, failureOf, judge, type Stocked, type Track, type Verdict } from './machine/track.ts';
import { type Verdicts, verdictsOn } from './machine/verdicts.ts';
import { paceFor, type Tick } from './pace.ts';
import type { Observation } from './ports.ts';

/** An assignment and its list, both verified. */
export interface Orders {
  readonly assignment: Assignment;
  readonly list: VersionList;
  /** The keys that may have signed the list's bundles. */
  readonly signers: readonly string[];
}

export interface Input {
  readonly seen: Observation;
  readonly orders?: Orders;
  /** The verified bundles in the cluster, by digest. */
  readonly stock: ReadonlyMap<string, Stocked>;
  /** The image of this process. */
  readonly image: string;
  /** Whether the cloud has answered this process. */
  readonly heard: boolean;
  readonly elapsedMs: number;
}

export interface Step {
  readonly memory: Memory;
  readonly choice: Choice;
  /** The releases that are wanted and have not failed. */
  readonly wanted: readonly BundleRef[];
  /** On the releases that the new memory runs. */
  readonly verdicts?: Verdicts;
  /** The image that the manager should have now. */
  readonly manager?: string;
  /** To be written now. */
  readonly target?: Target;
  /** To be given to the updater's own Deployment now. */
  readonly updater?: string;
  readonly problems: readonly string[];
}

function withConfig(memory: Memory, data: Observation['config']): [Memory, problem?: string] {
  const config = parseConfig(data);
  if (typeof config === 'string') return [memory, `the ConfigMap ${CONFIG_NAME} is ignored: ${config}`];
  if (config.retry === undefined || config.retry === memory.config.retry) return [{ ...memory, config }];
  const forgiven = (track: Track): Track => ({ ...track, failed: [] });
  const pools = memory.pools.map(({ name, track }) => ({ name, track: forgiven(track) }));
  const succession = { attempt: memory.succession.attempt };
  return [{ ...memory, config, cluster: forgiven(memory.cluster), pools, succession }];
}

/** A release that has failed for the cluster has failed for its pools, whatever they made of it. */
function withoutFailuresOf(cluster: Track, pool: Track): Track {
  const { good, trial } = pool;
  return {
    ...pool,
    good: good && failureOf(cluster, good) ? cluster.good : good,
    trial: trial && failureOf(cluster, trial.release) ? undefined : trial,
  };
}

function aimAll(before: Tracks, { releases }: Choice, { assignment }: Orders, { stock }: Input, tick: Tick): Tracks {
  const toward = (track: Track, wanted: BundleRef | undefined): Track =>
    wanted ? aim(track, wanted, stock.get(wanted.digest), tick) : track;
  const cluster = toward(before.cluster, releases[assignment.take]);
  const known = new Map(before.pools.map(({ name, track }) => [name, track]));
  const pools = assignment.pools.map(({ name, take }) => {
    const aimed = toward(known.get(name) ?? { good: cluster.good, isNew: true, failed: [] }, releases[take]);
    return { name, track: withoutFailuresOf(cluster, aimed) };
  });
  return { cluster, pools };
}

/** A trial that has just opened has had no time yet. */
function judgeAll(before: Tracks, aimed: Tracks, verdicts: Verdicts, tick: Tick): Tracks {
  const older = new Set([before.cluster, ...before.pools.map(({ track }) => track)].map(({ trial }) => trial));
  const judged = (track: Track, verdict: Verdict): Track =>
    track.trial && !older.has(track.trial) ? track : judge(track, verdict, tick);
  const cluster = judged(aimed.cluster, verdicts.cluster);
  const pools = aimed.pools.map(({ name, track }) => ({
    name,
    track: withoutFailuresOf(cluster, judged(track, verdicts.pool(name))),
  }));
  return { cluster, pools };
}

function stepReleases(memory: Memory, orders: Orders, input: Input, tick: Tick): Omit<Step, 'problems'> {
  const { seen } = input;
  const choice = choose(orders.list, memory.config, memory.minor?.settled, memory.cluster);
  const aimed = aimAll(memory, choice, orders, input, tick);
  const tried = planOf(aimed, orders.assignment);
  const tracks = tried ? judgeAll(memory, aimed, verdictsOn(tried, seen), tick) : aimed;

  const takes = new Set([orders.assignment, ...orders.assignment.pools].map(({ take }) => take));
  const wanted = [...takes].flatMap((take) => choice.releases[take] ?? []).filter((r) => !failureOf(tracks.cluster, r));
  const decided = { memory: { ...memory, ...tracks }, choice, wanted };
  const plan = planOf(tracks, orders.assignment);
  if (!plan) return decided;
  const { retreat, ...due } = sequence(memory, tracks.cluster, plan, seen, tick);
  return { ...decided, ...due, memory: { ...decided.memory, retreat }, verdicts: verdictsOn(plan, seen) };
}

export function step(before: Memory, input: Input): Step {
  const { seen, orders, image: own, heard, elapsedMs } = input;
  const [configured, configProblem] = withConfig(before, seen.config);
  const tick = { ...paceFor(configured.config.healthTimeoutMs), elapsedMs };
  const current = { ...configured, minor: followMinor(before.minor, seen.kubernetes, tick) };
  // With no word from the cloud, whatever runs is left as it is.
  const idle = { memory: current, choice: { releases: {} }, wanted: [] };
  const { memory, ...decided }: Omit<Step, 'problems'> = orders ? stepReleases(current, orders, input, tick) : idle;

  // One thing changes at a time, so that a failure is blamed on the right one.
  const isTrying = memory.cluster.good && memory.cluster.trial && decided.verdicts?.cluster.kind !== 'waiting';
  const listed = orders?.list.updater?.image;
  const wanted = memory.config.paused || isTrying ? undefined : listed;
  const trouble = seen.updater?.trouble;
  const succession = seen.settings.deployer ? {} : succeed(memory.succession, { own, wanted, heard, trouble }, tick);
  const { failure } = succession;
  const imageProblem = failure && failure.to === listed && `the updater's image ${listed} failed: ${failure.reason}`;
  return {
    ...decided,
    memory: { ...memory, succession },
    updater: imageToDeploy(succession, seen.updater?.image),
    problems: [configProblem, decided.choice.problem, imageProblem].flatMap((problem) => problem || []),
  };
}
