// AWS's monthly bill, from the operations that the real handlers make.
import type { KernelBenchmark } from '../benchmark.ts';
import { atMost } from '../checks.ts';
import { measureUsage, type Scenario } from './measure.ts';
import { billFor, describeBills, naiveUsdPerNode } from './report.ts';
import { ASSUMED_MS } from './tally.ts';

const TARGET_USD_PER_NODE = 0.1;

/** The target is for the first. */
const SCENARIOS: readonly Scenario[] = [
  { pools: 100, nodesEach: 20, changesPerMinute: 1 },
  { pools: 100, nodesEach: 20, changesPerMinute: 60 },
  { pools: 300, nodesEach: 3, changesPerMinute: 1 },
];

export const costBenchmark: KernelBenchmark = {
  summary: "AWS's monthly bill for three fleets, from counted operations and list prices",
  async run(run) {
    run.progress('Counting what three fleets do, for about three minutes');
    const bills = (await Promise.all(SCENARIOS.map((scenario) => measureUsage(scenario, run)))).map(billFor);
    return {
      figures: { bills, assumedMs: ASSUMED_MS, naiveUsdPerNode: naiveUsdPerNode() },
      text: describeBills(bills),
      checks: [atMost('a month, for each node', bills[0]?.usdPerNode ?? Number.NaN, TARGET_USD_PER_NODE, 'usd')],
    };
  },
};
