// A rollout's state, and its waves with how their targets are doing.
import type { JSX } from 'preact';
import type { Counts, RolloutView, Verdict } from '../../../../lib/operator/rollouts.ts';
import type { Wave } from '../../../../lib/protocol/versions/plan.ts';
import { number } from '../format.ts';
import { Age } from './age.tsx';
import { Badge, type Tone } from './badge.tsx';
import { Prose } from './layout.tsx';
import { Meter } from './meter.tsx';

const STATES: Readonly<Record<RolloutView['state'], Tone>> = {
  running: 'busy',
  paused: 'warn',
  halted: 'bad',
  aborted: 'warn',
  complete: 'good',
};

/** In the order of a wave's bar. */
const VERDICTS: ReadonlyMap<string, Tone> = new Map<Verdict, Tone>([
  ['healthy', 'good'],
  ['updating', 'busy'],
  ['failed', 'bad'],
  ['absent', 'warn'],
  ['held', 'idle'],
  ['waiting', 'idle'],
  ['unaffected', 'idle'],
]);

export const toneOfVerdict = (verdict: string): Tone => VERDICTS.get(verdict) ?? 'idle';

export function RolloutState({ state, startedAt, endedAt }: RolloutView): JSX.Element {
  return (
    <span>
      <Badge tone={STATES[state]}>{state}</Badge> {endedAt ? '' : 'for '}
      <Age of={endedAt ?? startedAt} ago={!!endedAt} />
    </span>
  );
}

export function Changes({ changes, agentChanges = [], waitingFor, reason }: RolloutView): JSX.Element {
  const all = [
    ...agentChanges.map((change) => ({ ...change, what: 'Agent' })),
    ...changes.map((change) => ({ ...change, what: `Add-ons for ${change.minor}` })),
  ];
  return (
    <div>
      {all.map(({ what, channel, from, to }) => (
        <p key={what + channel}>
          <strong>{what}</strong> <span class="label">{channel}</span> {from && `${from} → `}
          {to}
        </p>
      ))}
      {all.length === 0 && <p>This list changes no release.</p>}
      {waitingFor && <p class="faint">Waiting for {waitingFor}.</p>}
      {reason && (
        <p>
          <Prose text={`Halted because ${reason}.`} />
        </p>
      )}
    </div>
  );
}

function selectionOf({ clusters, pools, percent }: Wave): string {
  const among = [pools && `pools ${pools}`, clusters && `clusters ${clusters}`].filter(Boolean).join(' in ');
  return percent ? `${percent}% of ${among || 'all'}` : among;
}

type Tally = readonly (readonly [verdict: string, count: number])[];

function tallyOf(counts: Counts = {}, less: Counts = {}): Tally {
  const [all, others] = [new Map(Object.entries(counts)), new Map(Object.entries(less))];
  return [...VERDICTS.keys()]
    .map((verdict) => [verdict, (all.get(verdict) ?? 0) - (others.get(verdict) ?? 0)] as const)
    .filter(([, count]) => count > 0);
}

function Progress({ title, tally }: { readonly title: string; readonly tally: Tally }): JSX.Element | null {
  const total = tally.reduce((sum, [, count]) => sum + count, 0);
  if (total === 0) return null;
  return (
    <div class="progress">
      <Meter shares={tally.map(([verdict, count]) => ({ share: count / total, tone: toneOfVerdict(verdict) }))} />
      <div class="tags">
        <span class="faint">{title}</span>
        {tally.map(([verdict, count]) => (
          <Badge key={verdict} tone={toneOfVerdict(verdict)}>
            {number(count)} {verdict}
          </Badge>
        ))}
      </div>
    </div>
  );
}

export function Waves({ plan, waves, state }: RolloutView): JSX.Element {
  const planned = [...(plan.canary ? [plan.canary] : []), ...(plan.waves ?? [])];
  const isReverted = state === 'halted' || state === 'aborted';
  return (
    <ol class="waves">
      {waves.map(({ name, openedAt, counts, agents }, index) => {
        const wave = planned[index];
        const idle = !openedAt ? 'Not opened' : isReverted ? 'Told to take the previous release' : 'No targets';
        return (
          <li key={name}>
            <div>
              <strong>{name}</strong>
              <p class="faint">{wave ? selectionOf(wave) : index > 0 ? 'in no earlier wave' : 'everything'}</p>
            </div>
            <div>
              <Progress title="Agents" tally={tallyOf(agents)} />
              <Progress title="Add-ons" tally={tallyOf(counts, agents)} />
              {tallyOf(counts).length === 0 && <span class="faint">{idle}</span>}
            </div>
            <div class="opened faint">{openedAt && <Age of={openedAt} ago />}</div>
          </li>
        );
      })}
    </ol>
  );
}
