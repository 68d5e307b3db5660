// `npm run soak -- --fleet`, which scripts/soak.mjs loads. docs/simulation.md describes it.
import { print } from '../../cli/output.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { layoutOf } from '../../local/fleet/layout.ts';
import { describeChecks } from '../checks.ts';
import { withScratchFleet } from '../fleet/scratch.ts';
import { runProgram } from '../program.ts';
import { checkSoak, describeSoak } from './report.ts';
import { type Orders, soak } from './soak.ts';

const SHAPE = { nodes: 6, pools: 2, graceSeconds: 20 };

/** With the time as the fleet's logs have it. */
function progress(line: string): void {
  print(`${new Date().toISOString().slice(11, 23)}  ${line}`);
}

/** Sets the exit code. */
export function soakFleet(orders: Orders): Promise<void> {
  const command = `npm run soak -- --fleet --minutes ${orders.minutes} --seed ${orders.seed}`;
  return runProgram(async (signal) => {
    if (process.platform !== 'linux') throw new InputError('The fleet soak reads /proc. Run it on Linux.');
    print(`${SHAPE.nodes} nodes in ${SHAPE.pools} pools. To deal the same faults again: ${command}`);
    let failed = false;
    const options = { name: 'soak', ...SHAPE, env: process.env, progress, signal, keep: () => failed };
    await withScratchFleet(options, async (fleet) => {
      const outcome = await soak({ fleet, progress, signal }, orders);
      const checks = checkSoak(outcome);
      failed = checks.some(({ met }) => !met);
      print(`\n${describeSoak(outcome)}\n\n${describeChecks(checks)}`);
      if (failed) print(`\nThe soak failed. Its logs are kept in ${layoutOf(fleet.dir).logs}.`);
    });
    return failed ? 1 : 0;
  });
}
