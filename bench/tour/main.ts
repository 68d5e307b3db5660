// `npm start`: brings up a pool and shows what Rockpool does for it. On a terminal the pool then stays up.
import { startDashboard } from '../../cli/dashboard/start.ts';
import { connect } from '../../cli/fleet.ts';
import { print } from '../../cli/output.ts';
import { serveUntilDown } from '../../local/fleet/supervisor.ts';
import { whatToTry } from '../../local/fleet/what-to-try.ts';
import type { Run } from '../benchmark.ts';
import { untilWhole } from '../fleet/pool.ts';
import { withScratchFleet } from '../fleet/scratch.ts';
import { runProgram } from '../program.ts';
import { withStage } from '../traffic/stage.ts';
import { SMALL } from '../workload/phases.ts';
import { showChurn } from './churn.ts';
import { heading, say, show } from './narration.ts';
import { showRelay } from './relay.ts';
import { showSuccession } from './succession.ts';

const SHAPE = { nodes: 3, graceSeconds: 20 };

function introduce(): void {
  heading('A tour of Rockpool, in a minute or two');
  say(
    `This starts a Kubernetes cluster and a pool of ${SHAPE.nodes} edge nodes on this machine.`,
    "The control plane, each node's agent and the cloud's functions are the real ones.",
    'The rest is simulated: the kubelets are stand-ins that run no containers, each uplink is a local proxy,',
    'and an embedded cloud takes the place of AWS. Nothing runs on AWS. Every figure is measured in this run.',
  );
  show('');
}

async function tour(run: Run, stayUp: boolean): Promise<void> {
  const { fleet, signal } = run;
  await using dashboard = await startDashboard({ name: 'tour', connect: () => connect({ dir: fleet.dir }) });
  heading('Follow along in the dashboard');
  say(`Open this link on this machine. It works until ${stayUp ? 'you stop the pool' : 'the tour ends'}.`);
  show(`\n${dashboard.link}`);
  await withStage(run, { scale: SMALL, tidy: stayUp }, async (stage) => {
    await showChurn(stage);
    await showRelay(stage);
  });
  const killed = await showSuccession(run);
  heading('That is the tour');
  if (!stayUp) return say('Run it on a terminal, or run "npx rockpool dev up", to keep a pool and try things on it.');

  await killed.start();
  await untilWhole(fleet, signal);
  say(`The pool is whole again, with ${killed.name} back on, and it is yours to play with from another terminal.`);
  print(`\n${whatToTry(fleet, dashboard.link)}\nCtrl-C stops the pool and removes its folder.`);
  await serveUntilDown(fleet, signal);
}

await runProgram(async (signal) => {
  const stayUp = process.stdout.isTTY === true && !process.env.CI;
  // `rockpool dev down` promises to keep a fleet's folder.
  const keep = (): boolean => stayUp && !signal.aborted;
  introduce();
  await withScratchFleet({ name: 'tour', ...SHAPE, env: process.env, progress: show, signal, keep }, (fleet) =>
    tour({ fleet, progress: show, signal }, stayUp),
  );
  say('The pool has stopped.');
  return 0;
});
