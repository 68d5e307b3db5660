// What the notes of a pool's nodes say about its part in the rollout of an agent.
import type { Verdict } from '../../lib/operator/rollouts.ts';
import type { NodeState } from '../../lib/protocol/names.ts';
import type { UpgradeNote } from '../../lib/protocol/notes/upgrade.ts';
import { onChannel } from '../../lib/protocol/releases/agent-list.ts';
import type { PoolSettings } from '../../lib/protocol/roster.ts';
import { isChange } from '../../lib/protocol/versions/agent-offers.ts';
import { openingAt } from '../../lib/protocol/versions/window-times.ts';
import type { NodeNote } from '../notes/read.ts';
import { isoTime } from '../registry/views.ts';
import type { Publication, Rollout } from './items.ts';
import { type Judged, type SeenTarget, timeoutOf } from './verdict.ts';
import { waveOf } from './waves.ts';

export interface SeenNode {
  readonly name: string;
  /** Undefined until its Node has been seen. */
  readonly state?: NodeState;
  /** Undefined until its first note. */
  readonly said?: NodeNote;
}

export interface PoolAgents extends Pick<PoolSettings, 'channel' | 'maintenanceWindow'> {
  readonly nodes: readonly SeenNode[];
  /** A note that has not been confirmed for this long says nothing about the present. */
  readonly silenceMs: number;
}

interface NodeProgress {
  readonly name: string;
  /** `mute`: the node is up, and its agent has not been heard of since it took the release. */
  readonly stage: 'failed' | 'trial' | 'pending' | 'done' | 'unable' | 'away' | 'mute';
  readonly reason?: string;
  /** When it last moved towards the release, if it has begun. */
  readonly movedAt?: number;
  readonly confirmedAt?: number;
}

type Stage = NodeProgress['stage'];

/** Only for a node that is in touch. */
function stageAtRest({ running, wanted, phase }: UpgradeNote, release: string): Stage {
  if (running === release && (phase === 'current' || phase === 'refused')) return 'done';
  return phase === 'refused' && (wanted ?? release) === release ? 'unable' : 'pending';
}

function progressOf(node: SeenNode, silenceMs: number, release: string, rollout: Rollout, now: number): NodeProgress {
  const { name, state, said } = node;
  if (!said) return { name, stage: 'away', reason: 'has sent no note' };
  const { note, writtenAt, confirmedAt } = said;
  const { upgrade } = note;
  const isWanted = upgrade?.wanted === release;
  const since = upgrade?.since ?? writtenAt;
  const movedAt = isWanted || upgrade?.running === release ? since : undefined;
  const at = (stage: Stage, reason?: string): NodeProgress => ({ name, stage, reason, movedAt, confirmedAt });

  if (isWanted) {
    if (upgrade.phase === 'failed' && (upgrade.attempt ?? 0) === (rollout.retries ?? 0)) {
      return at('failed', upgrade.reason ?? 'was rolled back');
    }
    // Silence is no excuse here: the release may be what cut the node off.
    if (upgrade.phase === 'trial' && since >= rollout.startedAt) {
      const isLate = now - since > timeoutOf(rollout.plan);
      return isLate ? at('failed', 'did not become healthy in time') : at('trial', 'is trying it');
    }
  }
  if (state === 'dead' || state === 'dark') return at('away', `is ${state}`);
  if (now - confirmedAt > silenceMs) return at(upgrade?.running === release ? 'mute' : 'away', 'is silent');
  if (!upgrade) return at('unable', 'runs an agent that cannot upgrade itself');
  const stage = stageAtRest(upgrade, release);
  if (stage === 'unable') return at(stage, `cannot upgrade itself${upgrade.reason ? `: ${upgrade.reason}` : ''}`);
  return at(stage, isWanted && upgrade.phase !== 'failed' ? upgrade.reason : undefined);
}

function describe([first, ...others]: readonly NodeProgress[]): string | undefined {
  const more = others.length > 0 ? ` (and ${others.length} more)` : '';
  return first && `${first.name}: ${first.reason ?? 'has not finished'}${more}`;
}

export function judgeAgents(publication: Publication, target: SeenTarget, agents: PoolAgents, now: number): Judged {
  const { rollout } = publication;
  const wave = waveOf(rollout, target);
  const offer = onChannel(publication.agents?.channels ?? {}, agents.channel);
  if (!offer || !isChange(offer)) return { target, wave, verdict: 'unaffected' };
  const release = offer.current.version;
  const is = (verdict: Verdict, message?: string): Judged => ({ target, wave, release, verdict, message });
  if (agents.nodes.length === 0) return is('absent', 'has no nodes');

  const nodes = agents.nodes.map((node) => progressOf(node, agents.silenceMs, release, rollout, now));
  const at = (...stages: Stage[]): NodeProgress[] => nodes.filter(({ stage }) => stages.includes(stage));
  if (at('unable').length === nodes.length) return is('held', describe(nodes));
  const openedAt = wave === undefined ? undefined : rollout.opened[wave]?.at;
  if (openedAt === undefined) return is('waiting');
  if (at('failed').length > 0) return is('failed', describe(at('failed')));
  if (at('trial').length > 0) return is('updating', describe(at('trial')));
  if (agents.nodes.every(({ state }) => state === 'dark')) return is('absent', 'is dark');

  const [pending, done] = [at('pending'), at('done')];
  if (pending.length === 0) {
    if (at('mute').length > 0) return is('absent', `cannot prove the release: ${describe(at('mute'))}`);
    const skipped = describe([...at('unable'), ...at('away')]);
    if (done.length === 0) return is('absent', skipped);
    return { ...is('healthy', skipped), heardAt: Math.min(...done.map(({ confirmedAt = 0 }) => confirmedAt)) };
  }

  const { maintenanceWindow } = agents;
  const opening = maintenanceWindow === undefined ? undefined : openingAt(maintenanceWindow, now);
  if (opening && now < opening.opensAt) {
    return is(
      rollout.plan.waitForWindows ? 'waiting' : 'absent',
      `waits for its window, at ${isoTime(opening.opensAt)}`,
    );
  }
  // Nodes go one at a time, so a large pool has the whole timeout for each.
  const moves = [...pending, ...done].flatMap(({ movedAt }) => movedAt ?? []);
  if (now - Math.max(openedAt, opening?.opensAt ?? 0, ...moves) > timeoutOf(rollout.plan)) {
    return is('absent', `did not take the release in time: ${describe(pending)}`);
  }
  if (moves.length === 0) return is('waiting');
  return is('updating', `${done.length} of ${done.length + pending.length} nodes run it`);
}

/** After a halt: the nodes that were last known to run the release. */
export function stillOn(release: string, { nodes }: PoolAgents): string[] {
  const hasIt = (upgrade: UpgradeNote | undefined): boolean =>
    upgrade?.running === release || (upgrade?.wanted === release && upgrade.phase === 'trial');
  return nodes.filter(({ said }) => hasIt(said?.note.upgrade)).map(({ name }) => name);
}
