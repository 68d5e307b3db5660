// A rollout, for people.
import type { Counts, RolloutView } from '../lib/operator/rollouts.ts';
import type { AgentChange } from '../lib/protocol/versions/agent-offers.ts';
import type { Change } from '../lib/protocol/versions/offers.ts';
import type { Wave } from '../lib/protocol/versions/plan.ts';
import { age, table } from './output.ts';

const MAX_TROUBLES = 20;

export function changeText({ channel, minor, from, to }: Change): string {
  return `${channel} ${minor}: ${from ?? 'nothing'} -> ${to}`;
}

export function agentChangeText({ channel, from, to }: AgentChange): string {
  return `${channel} agent: ${from ?? 'as installed'} -> ${to}`;
}

/** For agents, every wave is one of pools. */
function selectionText({ clusters, pools, percent }: Wave, isOfAgents: boolean): string {
  const among =
    pools || isOfAgents
      ? `pools${pools ? ` ${pools}` : ''}${clusters ? ` in ${clusters}` : ''}`
      : `clusters${clusters ? ` ${clusters}` : ''}`;
  return percent ? `${percent}% of ${among}` : among;
}

function countsText(counts: Counts | undefined): string {
  const parts = Object.entries(counts ?? {}).map(([verdict, count]) => `${count} ${verdict}`);
  return counts && parts.length === 0 ? 'empty' : parts.join(', ');
}

export function rolloutText(rollout: RolloutView, now: number): string {
  const { sequence, state, startedAt, endedAt, changes, plan, waves, waitingFor, reason, troubles } = rollout;
  const when = endedAt ? `${age(endedAt, now)} ago` : `started ${age(startedAt, now)} ago`;
  const lines = [...changes.map(changeText), ...(rollout.agentChanges ?? []).map(agentChangeText)];
  const summary = [`rollout of list ${sequence}: ${state}, ${when}`, ...lines].join('\n  ');
  if (lines.length === 0) return `${summary}\n  no release changes`;

  const planned = [...(plan.canary ? [plan.canary] : []), ...(plan.waves ?? [])];
  const waveRows = waves.map(({ name, openedAt, counts }, index) => {
    return [
      name,
      selectionText(planned[index] ?? {}, changes.length === 0),
      openedAt ? `${age(openedAt, now)} ago` : '',
      countsText(counts),
    ];
  });
  const shown = troubles.filter(({ verdict, message }) => verdict !== 'waiting' || message).slice(0, MAX_TROUBLES);
  const troubleRows = shown.map(({ target, agents, verdict, message = '' }) => [
    agents ? `${target} (agents)` : target,
    verdict,
    message,
  ]);
  const isReverted = state === 'halted' || state === 'aborted';
  return [
    summary,
    table(['WAVE', 'SELECTS', 'OPENED', 'TARGETS'], waveRows),
    shown.length > 0 && table(['TARGET', 'STATE', 'MESSAGE'], troubleRows),
    shown.length === MAX_TROUBLES && 'There may be more: see --json, or "rockpool monitoring clusters".',
    waitingFor && `Waiting for ${waitingFor}.`,
    reason && `Halted because ${reason}.`,
    isReverted &&
      `Every ${changes.length > 0 ? 'cluster' : 'pool'} is told to take the previous release. Publish a better one, or use "resume --retry".`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
