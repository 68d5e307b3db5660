// What an operator can do to the rollout: publish a list, pause, resume and abort. Each is pure, and safe to repeat.
import { isDeepStrictEqual } from 'node:util';
import type { RolloutCommand } from '../../lib/operator/rollouts.ts';
import {
  type AgentBaseline,
  agentChangesOf,
  agentSideOf,
  withPreviousAgents,
} from '../../lib/protocol/versions/agent-offers.ts';
import type { Take } from '../../lib/protocol/versions/assignment.ts';
import { type Baseline, changesOf, sideOf, withPrevious } from '../../lib/protocol/versions/offers.ts';
import type { RolloutPlan } from '../../lib/protocol/versions/plan.ts';
import { Refusal } from '../platform/http.ts';
import type { Publication, Rollout } from './items.ts';
import { changed, movesAgents } from './rollout.ts';
import { isActive } from './waves.ts';

export type Proposal = Omit<Publication, 'rollout' | 'owed'> & {
  readonly plan: RolloutPlan;
  readonly supersede: boolean;
};

const settledSide = (publication: Publication | undefined): Take =>
  publication?.rollout.state === 'complete' ? 'current' : 'previous';

/** The releases that last reached the whole fleet. One whose rollout did not complete is never among them. */
export function baselineOf(publication: Publication | undefined): Baseline {
  return sideOf(publication?.channels ?? {}, settledSide(publication));
}

export function agentBaselineOf(publication: Publication | undefined): AgentBaseline {
  return agentSideOf(publication?.agents?.channels, settledSide(publication));
}

function hasRightPrevious({ channels, agents }: Proposal, before: Publication | undefined): boolean {
  const wantedAgents = agentSideOf(agents?.channels, 'current');
  return (
    isDeepStrictEqual(channels, withPrevious(sideOf(channels, 'current'), baselineOf(before))) &&
    isDeepStrictEqual(agents?.channels, withPreviousAgents(wantedAgents, agentBaselineOf(before)))
  );
}

/** A file that is changed for another reason may still name the agent that has just failed. */
function refuseFailedAgent({ agents }: Proposal, before: Publication | undefined): void {
  const failed = agentChangesOf(agents?.channels).find(({ to }) => before?.rollout.failedAgents?.includes(to));
  if (!failed) return;
  throw new Refusal(
    409,
    `Agent ${failed.to} failed and halted the last rollout. Name another for channel "${failed.channel}", ` +
      'or try it again with "rockpool rollout resume --retry".',
  );
}

function freshRollout(plan: RolloutPlan, before: Rollout | undefined, now: number): Rollout {
  const epoch = (before?.epoch ?? 0) + 1;
  return { state: 'running', plan, epoch, firstEpoch: epoch, startedAt: now, opened: [], retries: before?.retries };
}

export function publish(before: Publication | undefined, proposal: Proposal, now: number): Publication {
  const { plan, supersede, ...published } = proposal;
  if (before?.intent === published.intent) return before;
  const latest = before?.list.sequence ?? 0;
  if (published.list.sequence !== latest + 1) {
    throw new Refusal(
      409,
      `The fleet is at list ${latest}, so this one cannot be list ${published.list.sequence}. ` +
        'Someone else may have just published: see "rockpool release list", and publish again if yours should follow.',
    );
  }
  const { channels, agents } = published;
  if (!hasRightPrevious(proposal, before)) {
    throw new Refusal(
      409,
      'The previous releases in the list are not those that the fleet last completed. Publish again.',
    );
  }

  const rollout = freshRollout(plan, before?.rollout, now);
  const next = changed({ ...published, rollout, owed: before?.owed ?? [] }, {}, 'VersionListPublished');
  const isSame = isDeepStrictEqual([channels, agents?.channels], [before?.channels, before?.agents?.channels]);
  // A list that only brings a new key, updater or common manifest neither restarts a rollout nor retries a stopped one.
  if (before && before.rollout.state !== 'complete' && isSame) {
    const carried = { ...before.rollout, epoch: rollout.epoch };
    if (isDeepStrictEqual(plan, carried.plan)) return changed(next, carried);
    if (!isActive(carried)) return changed(next, { ...carried, plan, opened: [] });
  }
  if (before && isActive(before.rollout) && !supersede) {
    throw new Refusal(
      409,
      `The rollout of list ${latest} is still ${before.rollout.state}. Wait for it, or add --supersede: ` +
        'whatever it has updated then goes back to the previous release until its wave opens again.',
    );
  }
  refuseFailedAgent(proposal, before);
  if (changesOf(channels).length === 0 && !movesAgents(published))
    return changed(next, { state: 'complete', endedAt: now });
  return changed(next, {}, 'RolloutStarted');
}

export function command(publication: Publication, given: RolloutCommand, now: number): Publication {
  const { rollout, list } = publication;
  const { state } = rollout;
  if (state === 'complete') {
    throw new Refusal(
      409,
      `The rollout of list ${list.sequence} is complete. To go back, publish a list that names the earlier release.`,
    );
  }
  if (given === 'retry') {
    if (isActive(rollout)) return publication;
    const retried = { ...publication, rollout: freshRollout(rollout.plan, rollout, now) };
    return changed(retried, { retries: (rollout.retries ?? 0) + 1 }, 'RolloutStarted');
  }
  if (given === 'abort') {
    const aborted = { state: 'aborted', epoch: rollout.epoch + 1, endedAt: now } as const;
    return isActive(rollout) ? changed(publication, aborted, 'RolloutAborted') : publication;
  }
  if (!isActive(rollout)) {
    throw new Refusal(
      409,
      `The rollout of list ${list.sequence} was ${state} and reverted. ` +
        'Publish a better release, or start this one again with "rockpool rollout resume --retry".',
    );
  }
  if (given === 'pause')
    return state === 'paused' ? publication : changed(publication, { state: 'paused' }, 'RolloutPaused');
  if (state === 'running') return publication;
  // Nobody was nudged during the pause, so the wait for reports after the soak begins now.
  const soakEndsAt = rollout.soakEndsAt && Math.max(rollout.soakEndsAt, now);
  return changed(publication, { state: 'running', soakEndsAt }, 'RolloutResumed');
}
