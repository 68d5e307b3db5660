// The idle pools' bytes as text, and against their targets.
import { table } from '../../cli/output.ts';
import { atLeast, atMost, type Check } from '../checks.ts';
import { shareSaved, written } from '../figures.ts';
import { type Orders, SETUPS, type Setup } from './exchange.ts';
import { PURPOSES } from './purposes.ts';
import type { Tally } from './tally.ts';

export type IdleFigures = Record<Setup, Tally>;

const METERED_SAVING = 0.7;
const MINUTES_A_MONTH = 30 * 24 * 60;

export function checkIdle(figures: IdleFigures): Check[] {
  const native = figures.native.total;
  return [
    atMost("by default, of native's bytes", figures.default.total / native, 1, 'share'),
    atLeast('metered, fewer than native', shareSaved(figures.metered.total, native), METERED_SAVING, 'share'),
  ];
}

export function describeIdle(figures: IdleFigures, { nodes, seconds }: Orders): string {
  const perMinute = (bytes: number): number => Math.max(0, (60 * bytes) / seconds);
  const row = (name: string, value: (tally: Tally) => number): string[] => [
    name,
    ...SETUPS.map((setup) => written(value(figures[setup]), 'count')),
  ];
  return [
    `IP bytes a node a minute, both ways, on the uplinks of three quiet pools of ${nodes} over the same ${seconds} s:`,
    table(
      ['FOR', ...SETUPS.map((setup) => setup.toUpperCase())],
      [
        ...PURPOSES.map((purpose) => row(purpose, ({ byPurpose }) => perMinute(byPurpose[purpose] ?? 0) / nodes)),
        row('all', ({ total }) => perMinute(total) / nodes),
        row('MB a pool in 30 days, at that rate', ({ total }) => (perMinute(total) * MINUTES_A_MONTH) / 1e6),
      ],
    ),
    'Only the agents log their TLS keys, so most of the native bytes are counted but not read.',
  ].join('\n\n');
}
