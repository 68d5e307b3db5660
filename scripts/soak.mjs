// Runs the simulation for many seeds, tells the whole story of one, or soaks a real fleet. See docs/simulation.md.
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { loadSimulator } from '../test/simulation/load.mjs';

const TRACE_LINES = 60;
const PROGRESS_EVERY = 1000;
/** A soak keeps the API server's whole history in memory. */
const MAX_MINUTES = 480;

function wholeNumber(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 999999999.');
  return Number(text);
}

function minutes(text) {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_MINUTES) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_MINUTES}.`);
}

async function replay({ seed }) {
  const { explain } = await loadSimulator();
  const { story, violation } = await explain(seed);
  console.log(story);
  return violation === undefined;
}

/** It goes on after a failure, and tells the story of the first seed that breaks each promise. */
async function simulate({ from, seeds }) {
  const { runSeed, explain } = await loadSimulator();
  const broken = new Set();
  let [failures, virtualMs] = [0, 0];
  for (let done = 1; done <= seeds; done++) {
    const seed = from + done - 1;
    const { violation, ...outcome } = await runSeed(seed);
    virtualMs += outcome.virtualMs;
    if (violation) {
      failures++;
      const { story, verdict } = await explain(seed, TRACE_LINES);
      console.log(broken.has(violation.promise) ? verdict : `\n${story}\n`);
      broken.add(violation.promise);
    }
    if (done % PROGRESS_EVERY > 0 && done < seeds) continue;
    const { user, system } = process.cpuUsage();
    const spent = `${(virtualMs / 3_600_000).toFixed(1)} h simulated in ${Math.round((user + system) / 1e6)} s of CPU`;
    console.log(`Seeds ${from} to ${seed}: ${failures} failed. ${spent}.`);
  }
  return failures === 0;
}

const command = new Command('npm run soak --')
  .description('Runs election, relay, feed and rollout under seeded faults in virtual time, or soaks a real fleet.')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 20_000)
  .option('--from <seed>', 'the first of them', wholeNumber, 1)
  .option('--seed <seed>', "replay one seed, and print all that happens; or choose a fleet's faults", wholeNumber)
  .addOption(new Option('--fleet', 'run a dev fleet under churn, cuts and kills').conflicts(['seeds', 'from']))
  .option('--minutes <count>', 'for how long', minutes, 30)
  .parse();
const options = command.opts();

if (options.fleet) {
  const { soakFleet } = await import('../dist/soak/main.js');
  await soakFleet({ minutes: options.minutes, seed: options.seed ?? randomInt(1, 1_000_000) });
} else if (command.getOptionValueSource('minutes') === 'cli') {
  command.error("error: --minutes is for a fleet. Add --fleet, or give the simulation's length with --seeds.");
} else {
  // Each returns whether all was well.
  const mode = options.seed ? replay : simulate;
  process.exitCode = (await mode(options)) ? 0 : 1;
}
