// The footprint as text, and against its targets.
import { table } from '../../cli/output.ts';
import { atMost, type Check } from '../checks.ts';
import { spreadOf, written } from '../figures.ts';
import { type Footprint, type FootprintFigures, IDLE_MS } from './measure.ts';

const TARGET = { idleMb: 60, peakMb: 90, idleCpu: 0.005 };

/** The heaviest agent counts. */
export function checkFootprints({ agents, unequal }: FootprintFigures): Check[] {
  const most = (figure: (agent: Footprint) => number): number => spreadOf(agents.map(figure)).max;
  const idleMb = most(({ idle }) => idle.usage.residentMb);
  const peakMb = most((agent) => agent.peakMb);
  const idleCpu = most(({ idle }) => idle.cpu);
  return [
    atMost('resident memory when idle', idleMb, TARGET.idleMb, 'mb'),
    atMost('resident memory at its peak', peakMb, TARGET.peakMb, 'mb'),
    atMost('share of a core when idle', idleCpu, TARGET.idleCpu, 'share'),
    atMost('lists that differ', unequal, 0, 'count'),
  ];
}

export function describeFootprints({ agents, bare }: FootprintFigures): string {
  const all = [...agents, bare];
  const idle = all.map(({ name, idle: { usage, cpu, childrenCpu } }) => [
    ...[name, written(usage.residentMb, 'mb'), written(usage.privateMb, 'mb')],
    ...[written(cpu, 'share'), written(childrenCpu, 'share')],
  ]);
  const loaded = all.map(({ name, phases, peakMb }) => [
    name,
    ...[...Object.values(phases).map(({ residentMb }) => residentMb), peakMb].map((mb) => written(mb, 'mb')),
  ]);
  const phases = Object.keys(bare.phases).map((phase) => `AFTER ${phase.toUpperCase()}`);
  return [
    `Idle for ${written(IDLE_MS, 'ms')}, serving kubelet and kube-proxy:`,
    table(['PROCESS', 'RESIDENT', 'OF WHICH PRIVATE', 'CPU', "CHILDREN'S CPU"], idle),
    'Resident through the reference workload:',
    table(['PROCESS', ...phases, 'PEAK'], loaded),
  ].join('\n\n');
}
