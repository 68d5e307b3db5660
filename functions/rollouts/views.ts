// The published list and its rollout, as the operator API shows them.
import type { Counts, ListView, RolloutView } from '../../lib/operator/rollouts.ts';
import { agentChangesOf } from '../../lib/protocol/versions/agent-offers.ts';
import { changesOf } from '../../lib/protocol/versions/offers.ts';
import type { Table } from '../platform/table.ts';
import { isoTime } from '../registry/views.ts';
import { stillOn } from './agent-verdict.ts';
import { agentBaselineOf, baselineOf } from './commands.ts';
import { readFleet } from './fleet.ts';
import { splitGeneration } from './generation.ts';
import type { Publication } from './items.ts';
import { readPublication } from './published.ts';
import { judgeAll, movesAgents, step } from './rollout.ts';
import type { Judged, SeenTarget } from './verdict.ts';
import { isActive, isReverted, nameOf, wavesOf } from './waves.ts';

const MAX_TROUBLES = 100;
const WORST_FIRST = ['failed', 'updating', 'absent', 'waiting', 'held', 'healthy'] as const;

export function listView(publication: Publication): ListView {
  const { list, publishedAt, channels, agents, updaterImage, common, keys } = publication;
  const baseline = baselineOf(publication);
  return {
    sequence: list.sequence,
    publishedAt: isoTime(publishedAt),
    channels,
    baseline,
    ...(agents && { agents: agents.channels, agentBaseline: agentBaselineOf(publication) }),
    updaterImage,
    common,
    keys,
  };
}

export function countsOf(judged: readonly Judged[]): Counts {
  const counts: Counts = {};
  for (const { verdict } of judged) counts[verdict] = (counts[verdict] ?? 0) + 1;
  return counts;
}

/** A healthy pool has a message if it passed without some of its nodes. */
function troublesIn(judged: readonly Judged[]): RolloutView['troubles'] {
  const notable = judged.filter(({ verdict, message }) => verdict !== 'healthy' || message);
  return WORST_FIRST.flatMap((wanted) => notable.filter(({ verdict }) => verdict === wanted)).map(
    ({ target, verdict, message }) => ({ target: nameOf(target), agents: target.agents && true, verdict, message }),
  );
}

/** Those that had the release, and whose last report is not yet of a healthy other one. */
function unreverted({ rollout }: Publication, judged: readonly Judged[]): RolloutView['troubles'] {
  return judged.flatMap(({ target, release }): RolloutView['troubles'] => {
    const { pool, sighting, agents } = target;
    if (agents && release) {
      const [first, ...others] = stillOn(release, agents);
      const message = `${release} is still on ${first}${others.length > 0 ? ` and ${others.length} more` : ''}`;
      return first ? [{ target: nameOf(target), agents: true, verdict: 'reverting', message }] : [];
    }
    const outcome = pool ? sighting?.report.pools.find(({ name }) => name === pool.name) : sighting?.report.outcome;
    if (!release || !sighting || !outcome || (outcome.release !== release && outcome.state === 'healthy')) return [];
    const isTold = splitGeneration(sighting.report.generation).epoch >= rollout.epoch;
    const message = isTold ? `${outcome.release} is ${outcome.state}` : 'has not yet heard of the revert';
    return [{ target: nameOf(target), verdict: 'reverting', message }];
  });
}

export function rolloutView(publication: Publication, targets: readonly SeenTarget[], now: number): RolloutView {
  const { list, channels, rollout } = publication;
  const { state, plan, opened, reason, startedAt, endedAt } = rollout;
  const withAgents = movesAgents(publication);
  const reached = judgeAll(publication, targets, now).filter(({ wave }) => wave !== undefined);
  const waves = wavesOf(plan).map(({ name }, index) => {
    const opening = opened[index];
    const members = opening && !isReverted(rollout) ? reached.filter(({ wave }) => wave === index) : undefined;
    const agents = members && withAgents ? countsOf(members.filter(({ target }) => target.agents)) : undefined;
    return { name, openedAt: opening && isoTime(opening.at), counts: members && countsOf(members), agents };
  });
  return {
    sequence: list.sequence,
    state,
    startedAt: isoTime(startedAt),
    endedAt: endedAt === undefined ? undefined : isoTime(endedAt),
    changes: changesOf(channels),
    agentChanges: withAgents ? agentChangesOf(publication.agents?.channels) : undefined,
    plan,
    waves,
    waitingFor: isActive(rollout) ? step(publication, targets, now).waitingFor : undefined,
    reason,
    troubles: (isReverted(rollout) ? unreverted(publication, reached) : troublesIn(reached)).slice(0, MAX_TROUBLES),
  };
}

/** Undefined until a list is published. */
export async function readRolloutView(table: Table, now: number): Promise<RolloutView | undefined> {
  const publication = await readPublication(table);
  return publication && rolloutView(publication, await readFleet(table, movesAgents(publication)), now);
}
