// The rollout, as a pure state machine: the publication, the fleet's reports and the time in, the next publication out.
import { agentChangesOf } from '../../lib/protocol/versions/agent-offers.ts';
import { changesOf } from '../../lib/protocol/versions/offers.ts';
import { judgeAgents } from './agent-verdict.ts';
import type { Publication, Rollout, RolloutEvent } from './items.ts';
import { type Judged, judge, millisecondsOf, type SeenTarget, timeoutOf } from './verdict.ts';
import { CANARY, isActive, isOfKind, type NamedWave, nameOf, openWave, wavesOf } from './waves.ts';

const DEFAULT_SOAK = '10m';
const MAX_NAMED = 3;

export interface Step {
  /** The very object that was given, if nothing changed. */
  readonly publication: Publication;
  /** What holds the rollout at its wave, for people. */
  readonly waitingFor?: string;
  /** The clusters from which it needs a fresh report. */
  readonly nudge?: readonly string[];
}

export function changed(
  publication: Publication,
  change: Partial<Rollout>,
  type?: RolloutEvent['type'],
  detail: Omit<RolloutEvent['detail'], 'sequence'> = {},
): Publication {
  const events = type ? [{ type, detail: { sequence: publication.list.sequence, ...detail } }] : [];
  return { ...publication, rollout: { ...publication.rollout, ...change }, owed: [...publication.owed, ...events] };
}

export const movesAgents = ({ agents }: Pick<Publication, 'agents'>): boolean =>
  agentChangesOf(agents?.channels).length > 0;

const movesOnlyAgents = (publication: Publication): boolean =>
  movesAgents(publication) && changesOf(publication.channels).length === 0;

export function judgeAll(publication: Publication, targets: readonly SeenTarget[], now: number): Judged[] {
  const [withAgents, withAddons] = [movesAgents(publication), !movesOnlyAgents(publication)];
  return targets.flatMap((target) => {
    if (target.agents) return withAgents ? judgeAgents(publication, target, target.agents, now) : [];
    return (withAddons && judge(publication, target, now)) || [];
  });
}

function describe(some: readonly Judged[]): string {
  const named = some
    .slice(0, MAX_NAMED)
    .map(({ target, verdict, message }) => `${nameOf(target)} (${message ?? verdict})`);
  return named.join(', ') + (some.length > MAX_NAMED ? ` and ${some.length - MAX_NAMED} more` : '');
}

const hasRole = ({ verdict }: Judged): boolean => !['unaffected', 'held', 'absent'].includes(verdict);

function reasonToHalt({ plan }: Rollout, judged: readonly Judged[]): string | undefined {
  const failed = judged.filter(({ verdict }) => verdict === 'failed');
  const canaries = plan.canary ? failed.filter(({ wave }) => wave === 0) : [];
  if (canaries.length > 0) return `a canary failed: ${describe(canaries)}`;
  const { failureBudget = 0 } = plan;
  const reached = judged.filter((one) => one.wave !== undefined && hasRole(one)).length;
  const budget =
    typeof failureBudget === 'number' ? failureBudget : Math.floor((Number.parseFloat(failureBudget) * reached) / 100);
  return failed.length > budget
    ? `${failed.length} failed, and the budget is ${budget}: ${describe(failed)}`
    : undefined;
}

/** Canaries pass only on evidence, and need it for every release that others are waiting for. */
function missingProofAmong(peers: readonly Judged[], kind: string, isProof: (one: Judged) => boolean) {
  const canaries = peers.filter(({ wave }) => wave === 0);
  const proven = new Set(
    canaries.filter((one) => one.verdict === 'healthy' && isProof(one)).map(({ release }) => release),
  );
  if (canaries.length === 0) return `a canary: no ${kind} matches the selector`;
  if (proven.size === 0) return `a canary that runs the release: ${describe(canaries)}`;
  const unproven = peers.find(({ verdict, release }) => verdict === 'waiting' && !proven.has(release));
  return unproven && `a healthy canary on ${unproven.release}, which ${nameOf(unproven.target)} would take`;
}

/** Healthy add-ons say nothing of an agent, nor the other way round. */
function missingProof(
  publication: Publication,
  canary: NamedWave,
  judged: readonly Judged[],
  isProof: (one: Judged) => boolean = () => true,
): string | undefined {
  const addons = judged.filter(({ target }) => !target.agents && isOfKind(canary, target));
  const agents = judged.filter(({ target }) => target.agents);
  const forAgents = movesAgents(publication) ? missingProofAmong(agents, 'pool', isProof) : undefined;
  if (movesOnlyAgents(publication)) return forAgents;
  return missingProofAmong(addons, canary.pools ? 'pool' : 'cluster', isProof) ?? forAgents;
}

/** Undefined once the last opened wave has passed. */
function holdAtWave(publication: Publication, judged: readonly Judged[], now: number): Step | undefined {
  const { plan, opened, soakEndsAt } = publication.rollout;
  const waves = wavesOf(plan);
  const wave = waves[opened.length - 1];
  if (!wave) return undefined;
  const isCanary = wave.name === CANARY;
  const members = judged.filter((one) => one.wave === opened.length - 1);
  const healthy = members.filter(({ verdict }) => verdict === 'healthy');
  // A canary must be well for a whole soak. In a large wave something is always restarting, so there the clock runs on.
  const interrupted = (waitingFor: string): Step => ({
    publication: isCanary && soakEndsAt ? changed(publication, { soakEndsAt: undefined }) : publication,
    waitingFor,
  });

  const watched = judged.filter((one) => one.wave === opened.length - 1 || (one.wave === 0 && plan.canary));
  const pending = watched.filter(({ verdict }) => verdict === 'waiting' || verdict === 'updating');
  if (pending.length > 0) return interrupted(describe(pending));
  const unproven = isCanary && missingProof(publication, wave, judged);
  if (unproven) return interrupted(unproven);

  const soak = millisecondsOf(wave.soak ?? plan.soak ?? (waves.length > 1 ? DEFAULT_SOAK : 0));
  if (soak === 0 || healthy.length === 0) return undefined;
  const endsAt = soakEndsAt ?? now + soak;
  if (now < endsAt) {
    const soaking = soakEndsAt ? publication : changed(publication, { soakEndsAt: endsAt });
    return { publication: soaking, waitingFor: `the soak, for ${Math.ceil((endsAt - now) / 1000)} s more` };
  }

  // Only a report from after the soak shows that a target lasted through it.
  const isConfirmed = ({ heardAt = 0 }: Judged): boolean => heardAt >= endsAt;
  const unconfirmed = healthy.filter((one) => !isConfirmed(one)).map(({ target }) => target);
  const isPatient = unconfirmed.length > 0 && now - endsAt <= timeoutOf(plan);
  if (!isPatient && !(isCanary && missingProof(publication, wave, judged, isConfirmed))) return undefined;
  // Nodes confirm their notes every few minutes without being asked.
  const nudge = [...new Set(unconfirmed.filter(({ agents }) => !agents).map(({ cluster }) => cluster.name))];
  const names = [...nudge, ...unconfirmed.filter(({ agents }) => agents).map(nameOf)];
  return { publication, nudge, waitingFor: `a report after the soak from ${names.slice(0, MAX_NAMED).join(', ')}` };
}

/** Goes as far as the reports allow. Stepping again with the same inputs changes nothing. */
export function step(publication: Publication, targets: readonly SeenTarget[], now: number): Step {
  const { rollout } = publication;
  if (!isActive(rollout)) return { publication };
  const judged = judgeAll(publication, targets, now);
  const waves = wavesOf(rollout.plan);

  const reason = reasonToHalt(rollout, judged);
  if (reason) {
    const failed = judged.filter(({ target, verdict }) => target.agents && verdict === 'failed');
    const failedAgents = [...new Set(failed.flatMap(({ release }) => release ?? []))];
    const halted = { state: 'halted', epoch: rollout.epoch + 1, endedAt: now, reason, failedAgents } as const;
    const wave = waves[rollout.opened.length - 1]?.name;
    return { publication: changed(publication, halted, 'RolloutHalted', { wave, reason }) };
  }
  if (rollout.state === 'paused') return { publication };
  const held = holdAtWave(publication, judged, now);
  if (held) return held;

  const next = waves[rollout.opened.length];
  if (!next) {
    const complete = { state: 'complete', endedAt: now, soakEndsAt: undefined } as const;
    return { publication: changed(publication, complete, 'RolloutCompleted') };
  }
  const opened = [...rollout.opened, openWave(next, targets, now)];
  return step(changed(publication, { opened, soakEndsAt: undefined }, 'WaveOpened', { wave: next.name }), targets, now);
}
