// What the updater tells the cloud after a step.
import type { Take } from '../../../lib/protocol/versions/assignment.ts';
import type { AddonReport, ClusterReport, Outcome } from '../../../lib/protocol/versions/report.ts';
import type { Progress, Status } from '../../state/status.ts';
import type { Input, Step } from '../machine.ts';
import { failureOf, isExcused, runningOn, type Track, type Verdict } from './track.ts';

const MAX_MESSAGE_LENGTH = 500;

const brief = (message: string | undefined): string | undefined => message?.slice(0, MAX_MESSAGE_LENGTH) || undefined;

function outcomeOf(
  { memory: { cluster }, choice }: Step,
  track: Track,
  take?: Take,
  verdict?: Verdict,
): Outcome | undefined {
  const running = runningOn(track);
  // With no release for its side, the track stays where it is.
  const asked = (take && choice.releases[take]) ?? running;
  if (!asked) return undefined;
  const release = asked.version;
  const failure = failureOf(track, asked) ?? failureOf(cluster, asked);
  if (failure) return { release, state: 'failed', message: failure };
  if (asked.digest !== running?.digest) return { release, state: 'progressing', message: 'fetching its bundle' };
  const isHealthy = !track.trial && verdict?.kind === 'seen' && verdict.ailing.length === 0;
  if (isHealthy) return { release, state: 'healthy' };
  // Shops go dark every night. A whole cluster's nodes going away may well be the release's doing.
  const isDarkPool = track !== cluster && verdict?.kind === 'waiting' && verdict.isAway;
  const excused = isDarkPool || (verdict && isExcused(track, verdict, choice.releases.previous !== undefined));
  return { release, state: 'progressing', message: brief(verdict?.message), ...(excused && { excused }) };
}

function rowOf({ name, state, desired, applied, healthy, message }: Progress): AddonReport {
  return { name, desired, applied, healthy: state === 'healthy' ? healthy : undefined, message: brief(message) };
}

function addonsIn(status: Status | undefined): AddonReport[] {
  if (!status) return [];
  const wide = status.addons
    .filter(({ state, settingError }) => state !== 'disabled' || settingError)
    .map((addon) => rowOf({ ...addon, message: addon.message ?? addon.settingError }));
  return [...wide, ...status.pools.flatMap(({ name: pool, addons }) => addons.map((row) => ({ ...rowOf(row), pool })))];
}

function poolsIn(step: Step, { orders, seen }: Input): ClusterReport['pools'] {
  const { memory, verdicts } = step;
  const served = new Set(seen.status?.pools.flatMap(({ name, desired }) => (desired ? [name] : [])));
  const isCurrent = verdicts?.cluster.kind === 'seen' || verdicts?.cluster.kind === 'waiting';
  const takes = new Map(orders?.assignment.pools.map(({ name, take }) => [name, take]));
  return memory.pools.flatMap(({ name, track }) => {
    const outcome = outcomeOf(step, track, takes.get(name), verdicts?.pool(name));
    // A release may bring a pool its first add-on, so a pool is left out only once the manager has spoken on that.
    const isSettled = isCurrent && outcome?.release === runningOn(track)?.version;
    return outcome && (served.has(name) || !isSettled) ? [{ name, ...outcome }] : [];
  });
}

export function reportOf(step: Step, input: Input, version: string, problems: readonly string[]): ClusterReport {
  const { memory, verdicts } = step;
  const { seen, orders } = input;
  const { channel, paused, pinned } = memory.config;
  return {
    generation: orders?.assignment.generation ?? 0,
    sequence: orders?.list.sequence ?? 0,
    // While API servers of two minors answer, the report must not change with each of them.
    kubernetes: memory.minor?.gitVersion ?? seen.kubernetes,
    channel,
    paused,
    pinned,
    updater: version,
    manager: seen.manager?.ready ? seen.status?.managerVersion : undefined,
    running: seen.target?.release.version,
    outcome: outcomeOf(step, memory.cluster, orders?.assignment.take, verdicts?.cluster),
    pools: poolsIn(step, input),
    addons: addonsIn(seen.status),
    problem: brief([...problems, ...step.problems].join('; ')),
  };
}

/** The last report, for an updater that can no longer see its cluster. */
export function inDoubt(report: ClusterReport, problems: readonly string[]): ClusterReport {
  const doubted = <O extends Outcome>(outcome: O): O =>
    outcome.state === 'healthy' ? { ...outcome, state: 'progressing' } : outcome;
  return {
    ...report,
    outcome: report.outcome && doubted(report.outcome),
    pools: report.pools.map(doubted),
    addons: report.addons.map((addon) => ({ ...addon, healthy: undefined })),
    problem: brief(problems.join('; ')),
  };
}
