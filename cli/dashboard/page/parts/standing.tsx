// How pools and nodes stand, in the words and signs that every screen uses for them.
import type { JSX } from 'preact';
import type { ShownState } from '../../../../lib/operator/status.ts';
import type { PoolUsage } from '../../../../lib/operator/usage.ts';
import type { DoctorVerdict } from '../../../../lib/protocol/notes/doctor.ts';
import type { Health, NodeCounts, PoolRow, ShownProblem } from '../../overview.ts';
import { bytes, number, percent } from '../format.ts';
import { poolHref } from '../route.ts';
import { Badge, type Tone } from './badge.tsx';
import { Meter } from './meter.tsx';
import type { Column } from './table.tsx';

export const HEALTH: Readonly<Record<Health, { readonly tone: Tone; readonly rank: number }>> = {
  dark: { tone: 'bad', rank: 4 },
  critical: { tone: 'bad', rank: 3 },
  warning: { tone: 'warn', rank: 2 },
  healthy: { tone: 'good', rank: 1 },
  empty: { tone: 'idle', rank: 0 },
};

export const NODE_TONES: Readonly<Record<ShownState, Tone>> = {
  direct: 'good',
  relayed: 'warn',
  dead: 'bad',
  dark: 'bad',
  joining: 'busy',
};

const VERDICT_TONES: Readonly<Record<DoctorVerdict, Tone>> = { yes: 'good', no: 'bad', unknown: 'idle' };

export const toneOfSeverity = (severity: ShownProblem['severity']): Tone =>
  severity === 'critical' ? 'bad' : severity === 'warning' ? 'warn' : 'idle';

/** The rest only wait for a person, or for time. */
export const pressing = (problems: readonly ShownProblem[]): ShownProblem[] =>
  problems.filter(({ severity }) => severity !== 'info');

export function HealthBadge({ health }: { readonly health: Health }): JSX.Element {
  return <Badge tone={HEALTH[health].tone}>{health}</Badge>;
}

export function Verdict({ verdict }: { readonly verdict: DoctorVerdict }): JSX.Element {
  return <Badge tone={VERDICT_TONES[verdict]}>{verdict}</Badge>;
}

export function Place({ cluster, pool }: { readonly cluster?: string; readonly pool?: string }): JSX.Element | null {
  if (!cluster) return null;
  return pool ? (
    <a class="place" href={poolHref(cluster, pool)}>
      {cluster}/{pool}
    </a>
  ) : (
    <strong class="place">{cluster}</strong>
  );
}

/** Those that are not direct, or else that all are. */
export function NodeStates({ counts }: { readonly counts: NodeCounts }): JSX.Element {
  const odd = (['dark', 'dead', 'relayed', 'joining'] as const).filter((state) => counts[state] > 0);
  if (odd.length === 0) return <>{counts.all > 0 ? 'all direct' : 'none has joined'}</>;
  return (
    <>
      {odd.map((state) => (
        <Badge key={state} tone={NODE_TONES[state]}>
          {number(counts[state])} {state}
        </Badge>
      ))}
    </>
  );
}

export function BudgetUse({ used, budget }: PoolUsage): JSX.Element | null {
  if (!budget) return null;
  const tone = budget.state === 'within' ? undefined : budget.state === 'exceeded' ? 'bad' : 'warn';
  const text = `${percent(used / budget.bytes)} of ${bytes(budget.bytes)}`;
  return (
    <span>
      <Meter shares={[{ share: used / budget.bytes, tone }]} />
      {tone ? <Badge tone={tone}>{`${text}, ${budget.state.replace('-', ' ')}`}</Badge> : text}
    </span>
  );
}

export const keyOfPool = ({ cluster, name }: PoolRow): string => `${cluster}/${name}`;

/** The columns that tables of pools start with. A fleet of one cluster need not name it on every row. */
export function namingColumns(clusters: number): Column<PoolRow>[] {
  const cell = ({ cluster, name }: PoolRow): JSX.Element => <a href={poolHref(cluster, name)}>{name}</a>;
  const cluster = (pool: PoolRow): string => pool.cluster;
  return [
    { title: 'Pool', order: ({ name }) => name, cell },
    ...(clusters > 1 ? [{ title: 'Cluster', order: cluster, cell: cluster }] : []),
  ];
}
