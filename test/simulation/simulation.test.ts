import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { BUGS, type Bug } from './bugs.ts';
import { loadSimulator } from './load.mjs';
import type * as Simulator from './simulator.ts';

const SEEDS = 200;
/** How many seeds of its scenario a bug may take to find, once a change has made its own seed miss it. */
const MAX_SEARCH = 400;
const SLOW = { timeout: 240_000 };

/** What the seeds must come across between them. Without it, passing would show little. */
const SITUATIONS = [
  ...['a lost message', 'a repeated message', 'a throttled call', 'an altered message', 'a late heartbeat'],
  ...['a crash in poolReport', 'a crash in feedShift', 'a crash in versionsReport', 'a race for lease'],
  ...['a failover', 'a relayed heartbeat', 'a held pod', 'a watch that is too old'],
  ...['NodeRelayed', 'NodeDead', 'PoolDark', 'RolloutHalted', 'RolloutAborted', 'RolloutResumed'],
];

let simulator: typeof Simulator & { planted: { bug: string | undefined } };

beforeAll(async () => {
  simulator = await loadSimulator(BUGS);
});

describe('under seeded faults', () => {
  it('election, relay, feed and rollout keep their promises, and come right afterwards', SLOW, async () => {
    const reached = new Set<string>();
    for (let seed = 1; seed <= SEEDS; seed++) {
      const outcome = await simulator.runSeed(seed);
      if (outcome.violation) expect.fail((await simulator.explain(seed, 60)).story);
      for (const situation of outcome.reached) reached.add(situation);
    }
    expect(SITUATIONS.filter((situation) => !reached.has(situation))).toEqual([]);
  });

  it.each([1, 2])(
    'seed %i gives the same run each time, whatever ran before it, with a trace or without',
    async (seed) => {
      const first = await simulator.explain(seed);
      await simulator.runSeed(seed + 2);
      expect(await simulator.explain(seed)).toEqual(first);
      expect(await simulator.runSeed(seed, [])).toEqual(await simulator.runSeed(seed));
    },
  );
});

describe('a planted bug is found', () => {
  afterEach(() => {
    simulator.planted.bug = undefined;
  });

  /** Gives a seed that passes without the bug and breaks its promise with it, and leaves the bug planted. */
  async function search({ name, breaks, seed: first }: Bug): Promise<number> {
    const { planted, runSeed } = simulator;
    for (let seed = first; seed < first + 2 * MAX_SEARCH; seed += 2) {
      planted.bug = undefined;
      expect((await runSeed(seed)).violation, `seed ${seed}, without the bug`).toBeUndefined();
      planted.bug = name;
      if ((await runSeed(seed)).violation?.promise === breaks) return seed;
    }
    throw new Error(`none of ${MAX_SEARCH} seeds breaks "${breaks}"`);
  }

  it.for(BUGS)('$name', SLOW, async (bug) => {
    await expect(search(bug)).resolves.toBeGreaterThanOrEqual(bug.seed);
  });

  it.for(BUGS.slice(0, 1))('and told, with the faults, the end of the trace and the way to replay it', async (bug) => {
    const seed = await search(bug);
    const { story } = await simulator.explain(seed, 5);
    expect(story).toMatch(/^ +[\d.]+ +FAULT +\S/m);
    expect(story).toContain(`Seed ${seed} breaks "${bug.breaks}"`);
    expect(story).toContain(`npm run soak -- --seed ${seed}`);
  });
});
