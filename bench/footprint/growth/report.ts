// The figures of growth as text, and against their targets.
import { table } from '../../../cli/output.ts';
import { atMost, type Check } from '../../checks.ts';
import { written } from '../../figures.ts';
import { LAGGARDS, type LaggardFigures } from './laggards.ts';
import type { SizeFigures } from './sizes.ts';

export interface GrowthFigures extends LaggardFigures {
  /** Before the first Service. */
  readonly emptyMb: number;
  readonly reference: SizeFigures;
  readonly tenfold: SizeFigures;
  /** Reads that went to the API server, as they do while the feed is behind. They spoil the other figures. */
  readonly passedThrough: number;
}

/** Times that should be equal differ by this much from run to run. */
const NOISE = 1.25;
const MB_FOR_EACH_LAGGARD = 0.5;

export function checkGrowth({ emptyMb, reference, tenfold, alone, beside, passedThrough }: GrowthFigures): Check[] {
  const ratio = (figure: (size: SizeFigures) => number): number => figure(tenfold) / figure(reference);
  const memory = ratio(({ peakMb, listMb }) => (peakMb - emptyMb) / listMb);
  const listing = ratio(({ listMs, listMb }) => listMs / listMb);
  const laggardsMb = 2 * LAGGARDS * MB_FOR_EACH_LAGGARD;
  return [
    atMost('memory for each byte, large over small', memory, 1, 'ratio'),
    atMost('time to add a Service, large over small', tenfold.addMs / reference.addMs, NOISE, 'ratio'),
    atMost('time to list a byte, large over small', listing, NOISE, 'ratio'),
    atMost('memory that the laggards add', beside.residentMb - alone.residentMb, laggardsMb, 'mb'),
    atMost('median latency, beside them over alone', beside.p50 / alone.p50, NOISE, 'ratio'),
    atMost('reads that the replica was too stale for', passedThrough, 0, 'count'),
    atMost('unmatched events', alone.unmatched + beside.unmatched, 0, 'count'),
  ];
}

export function describeGrowth({ emptyMb, reference, tenfold, alone, beside }: GrowthFigures): string {
  const sizes = [reference, tenfold].map((size) => [
    written(size.services, 'count'),
    ...[size.listMb, size.residentMb, size.privateMb, size.peakMb].map((mb) => written(mb, 'mb')),
    ...[size.addMs, size.changeMs, size.listMs].map((ms) => written(ms, 'ms')),
  ]);
  const spells = Object.entries({ alone, [`beside ${LAGGARDS} slow and ${LAGGARDS} stalled`]: beside }).map(
    ([name, { p50, p99, residentMb }]) => [name, written(p50, 'ms'), written(p99, 'ms'), written(residentMb, 'mb')],
  );
  return [
    `One agent, which had ${written(emptyMb, 'mb')} resident before. The Services are simulated:`,
    table(['SERVICES', 'SLICES', 'RESIDENT', 'PRIVATE', 'PEAK', 'CPU TO ADD ONE', 'CPU TO CHANGE ONE', 'LIST'], sizes),
    'While slices change, from the source to a watcher that keeps up:',
    table(['WATCHER', 'P50', 'P99', 'MOST RESIDENT'], spells),
  ].join('\n\n');
}
