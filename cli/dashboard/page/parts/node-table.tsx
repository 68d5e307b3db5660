// A pool's nodes: their states, and what each last said about itself.
import type { JSX } from 'preact';
import type { UpgradePhase } from '../../../../lib/protocol/notes/upgrade.ts';
import type { NodeRow } from '../../pool-detail.ts';
import { duration } from '../format.ts';
import { Age } from './age.tsx';
import { Badge, type Tone } from './badge.tsx';
import { NODE_TONES, Verdict } from './standing.tsx';
import { type Column, Table } from './table.tsx';

const PHASES: Readonly<Record<UpgradePhase, Tone>> = {
  current: 'good',
  fetching: 'busy',
  waiting: 'idle',
  trial: 'busy',
  failed: 'bad',
  refused: 'warn',
};

function Name({ name, roles }: NodeRow): JSX.Element {
  return (
    <>
      {name}{' '}
      {roles.map((role) => (
        <span key={role} class="label">
          {role}
        </span>
      ))}
    </>
  );
}

function Doctor({ note: { doctor } }: NodeRow): JSX.Element | undefined {
  return (
    doctor && (
      <>
        <Verdict verdict={doctor.verdict} />
        {doctor.failing.map(({ check, summary }) => (
          <span key={check + summary} class="wrapped faint">
            {summary}
          </span>
        ))}
        {!!doctor.more && <span class="wrapped faint">and {doctor.more} more</span>}
      </>
    )
  );
}

function Agent({ note: { versions, upgrade } }: NodeRow): JSX.Element | string | undefined {
  const running = versions?.agent ?? upgrade?.running;
  if (!upgrade || upgrade.phase === 'current') return running;
  // An agent that cannot upgrade itself, as in a dev fleet, has refused nothing until a version is wanted.
  if (upgrade.phase === 'refused' && !upgrade.wanted) return running;
  return (
    <>
      <span class="tags">
        {running}
        <Badge tone={PHASES[upgrade.phase]}>
          {upgrade.wanted} {upgrade.phase}
        </Badge>
      </span>
      {upgrade.reason && <span class="wrapped faint">{upgrade.reason}</span>}
    </>
  );
}

const COLUMNS: readonly Column<NodeRow>[] = [
  { title: 'Node', order: ({ name }) => name, cell: Name },
  { title: 'State', order: ({ state }) => state, cell: ({ state }) => <Badge tone={NODE_TONES[state]}>{state}</Badge> },
  { title: 'For', isNumeric: true, cell: ({ since }) => since && <Age of={since} /> },
  { title: 'Survives a reboot', order: ({ note }) => note.doctor?.verdict ?? '', cell: Doctor },
  { title: 'Agent', order: ({ note }) => note.versions?.agent ?? '', cell: Agent },
  { title: 'kubelet', order: ({ note }) => note.versions?.kubelet ?? '', cell: ({ note }) => note.versions?.kubelet },
  {
    title: 'Feed lag',
    isNumeric: true,
    order: ({ feedLagMs = -1 }) => feedLagMs,
    cell: ({ feedLagMs }) => (feedLagMs === undefined ? undefined : duration(feedLagMs)),
  },
];

export function NodeTable({ nodes }: { readonly nodes: readonly NodeRow[] }): JSX.Element {
  return <Table caption="nodes" columns={COLUMNS} rows={nodes} keyOf={({ name }) => name} />;
}
