// What becomes of nodes when their links or their processes fail. These stories are mostly waiting, so they are shared
// out among pools of two, which run side by side. Three such pools are as many as two cores keep up with.
import { describe } from 'vitest';
import { useFleet } from '../support/fleet.ts';
import { describeBadLinks } from './bad-links.suite.ts';
import { describeCounting } from './counting.suite.ts';
import { describeDeaths } from './deaths.suite.ts';
import { describeFalseBeats } from './false-beats.suite.ts';
import { describeMetered } from './metered.suite.ts';
import { describeCutFollower, describeCutLeader, describeDarkPool } from './relay.suite.ts';

const SUITES_BY_FLEET_AND_POOL = [
  [[describeBadLinks], [describeDeaths], [describeMetered]],
  // Counting goes first: an agent's counters start again with it, and its uplink's do not.
  [[describeCounting, describeCutFollower], [describeDarkPool], [describeCutLeader, describeFalseBeats]],
];

for (const pools of SUITES_BY_FLEET_AND_POOL) {
  describe('in a fleet', () => {
    const fleet = useFleet({ nodes: 2 * pools.length, pools: pools.length });
    for (const [index, suites] of pools.entries()) {
      describe.concurrent('a pool', () => {
        for (const describeSuite of suites) describeSuite(fleet, `pool-${index + 1}`);
      });
    }
  });
}
