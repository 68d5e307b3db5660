// A soak's outcome as text, and against its targets.
import { table } from '../../cli/output.ts';
import { atLeast, atMost, type Check } from '../checks.ts';
import { written } from '../figures.ts';
import type { Heard } from './audience.ts';
import type { Action } from './faults.ts';
import { type Finding, WRONGS } from './findings.ts';
import { LEAST_JUDGED_MINUTES, levelsOf, MEASURES, NOISE, type Sample, UNITS } from './growth.ts';
import type { Mark } from './standing.ts';

export interface Survivor {
  readonly name: string;
  readonly kind: keyof typeof NOISE;
  readonly samples: Sample[];
}

export interface Outcome {
  readonly minutes: number;
  readonly findings: readonly Finding[];
  readonly dealt: ReadonlyMap<Action, number>;
  /** By the API server, in the soak's namespace. */
  readonly changes: number;
  /** The longest that the soak's own process, which carries the uplinks, stood still. */
  readonly stallMs: number;
  readonly heard: Heard;
  readonly deserved: ReadonlySet<Mark>;
  readonly survivors: readonly Survivor[];
}

function trendsOf(survivors: readonly Survivor[]) {
  return survivors.flatMap(({ name, kind, samples }) =>
    MEASURES.map((measure) => ({
      name: `${measure} of ${name}`,
      levels: levelsOf(samples.map((sample) => sample[measure])),
      noise: NOISE[kind][measure],
      unit: UNITS[measure],
    })),
  );
}

export function checkSoak({ minutes, findings, heard, deserved, survivors }: Outcome): Check[] {
  const answers = [
    ...Object.entries(WRONGS).map(([kind, name]) =>
      atMost(name, findings.filter(({ wrong }) => wrong === kind).length, 0, 'count'),
    ),
    atLeast('events that were judged', heard.events, 1, 'count'),
  ];
  if (minutes < LEAST_JUDGED_MINUTES) return answers;
  return [
    ...answers,
    atLeast('kinds of mark seen on nodes that deserved them', deserved.size, 2, 'count'),
    ...trendsOf(survivors).map(({ name, levels: [, middle, last], noise, unit }) =>
      atMost(`growth in ${name}`, last - middle, noise, unit),
    ),
  ];
}

export function describeSoak({ minutes, dealt, changes, stallMs, heard, deserved, survivors }: Outcome): string {
  const count = (value: number): string => written(value, 'count');
  const rows = trendsOf(survivors).map(({ name, levels, unit }) => [name, ...levels.map((at) => written(at, unit))]);
  const unjudged = `Growth is not judged in a run of under ${LEAST_JUDGED_MINUTES} minutes.`;
  return [
    [
      `Faults: ${[...dealt].map(([action, times]) => `${times} ${action}`).join(', ') || 'none'}.`,
      `The API server made ${count(changes)} changes. Clients of the agents got ${count(heard.lists)} lists and ` +
        `${count(heard.events)} events, of which ${count(heard.corrections)} corrected a site's own endpoints.`,
      `Watches that ended with 410: ${count(heard.expiries)}.`,
      `Nodes that were off or out of reach were marked: ${[...deserved].sort().join(', ') || 'never'}.`,
      `The machine held the soak itself up for at most ${written(stallMs, 'ms')} at a time.`,
    ].join('\n'),
    table(['LEVEL', 'FIRST THIRD', 'MIDDLE', 'LAST'], rows),
    ...(minutes < LEAST_JUDGED_MINUTES ? [unjudged] : []),
  ].join('\n\n');
}
