// Runs a seed. It must be loaded through load.mjs, which puts the product in virtual time.
import { type Line, type Violation, World } from './engine/world.ts';
import { rolloutScenario } from './rollout/scenario.ts';
import { siteScenario } from './site/scenario.ts';

export interface Outcome {
  readonly violation: Violation | undefined;
  readonly reached: ReadonlySet<string>;
  readonly virtualMs: number;
  readonly events: number;
}

/** An odd seed is a site, and an even one a rollout. */
export async function runSeed(seed: number, trace?: Line[]): Promise<Outcome> {
  const world = new World(seed, trace);
  await world.run(seed % 2 === 1 ? siteScenario : rolloutScenario);
  return { violation: world.violation, reached: world.reached, virtualMs: world.now, events: world.events };
}

const format = ({ at, who, text }: Line): string => `${(at / 1000).toFixed(3).padStart(9)}  ${who.padEnd(18)} ${text}`;

export interface Explanation {
  readonly violation: Violation | undefined;
  /** The promise that was broken, and the command that replays it. */
  readonly verdict: string;
  /** The trace, and then the verdict. */
  readonly story: string;
}

/** Runs the seed with a trace, of which it keeps every fault and the last `lines`. */
export async function explain(seed: number, lines = Number.POSITIVE_INFINITY): Promise<Explanation> {
  const trace: Line[] = [];
  const { violation } = await runSeed(seed, trace);
  const shown = trace.filter(({ who }, index) => who === 'FAULT' || index === 0 || index >= trace.length - lines);
  const verdict = violation
    ? `Seed ${seed} breaks "${violation.promise}": ${violation.detail}\nReplay it with: npm run soak -- --seed ${seed}`
    : `Seed ${seed} keeps every promise.`;
  return { violation, verdict, story: [...shown.map(format), '', verdict].join('\n') };
}
