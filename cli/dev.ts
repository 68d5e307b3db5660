// `rockpool dev`: a whole fleet on this machine. All but the commands' definitions is loaded when one of them runs.
import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import type { NodeVerb } from '../local/fleet/control-protocol.ts';
import { cloudDirOf, DEFAULT_DEV_DIR } from '../local/fleet/layout.ts';
import { withExamples } from './options.ts';

interface DirFlag {
  readonly dir: string;
}

interface UpFlags extends DirFlag {
  readonly nodes?: number;
  readonly pools?: number;
  readonly grace?: number;
  readonly kubeconfig?: string;
  readonly awsEndpoint?: string;
  readonly addons?: boolean;
  readonly detach?: boolean;
}

interface FaultFlags extends DirFlag {
  readonly drop?: number;
  readonly repeat?: number;
  readonly reorder?: number;
  readonly seed?: number;
}

const NODE_COMMANDS: readonly { readonly verb: NodeVerb; readonly summary: string; readonly done: string }[] = [
  { verb: 'cut', summary: "silently drop all of a node's traffic to the cloud and the API server", done: 'Cut off' },
  { verb: 'restore', summary: 'let the traffic of a node that was cut off flow again', done: 'Restored' },
  { verb: 'kill', summary: 'power a node off, or with "cloud", stop the embedded cloud', done: 'Stopped' },
  { verb: 'start', summary: 'power a node on, or with "cloud", start the embedded cloud', done: 'Started' },
];

function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

function share(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 1, such as 0.2.');
}

async function up({ dir, grace: graceSeconds, detach, ...shape }: UpFlags): Promise<void> {
  const { StopSignals } = await import('../local/fleet/signals.ts');
  const { whatToTry } = await import('../local/fleet/what-to-try.ts');
  const orders = { ...shape, dir: resolve(dir), graceSeconds };
  const progress = (line: string): void => console.error(line);
  using stop = new StopSignals();
  if (detach) {
    const { startDetached } = await import('../local/fleet/detach.ts');
    const nodeNames = await startDetached(orders, progress, stop.signal);
    console.log(`The fleet is ready. ${whatToTry({ dir: orders.dir, nodeNames })}`);
    return;
  }
  const { supervise } = await import('../local/fleet/supervisor.ts');
  await supervise({ ...orders, env: process.env, progress, signal: stop.signal }, (fleet) => {
    console.log(`The fleet is ready. ${whatToTry(fleet)}\nUse another terminal, or press Ctrl-C to stop.`);
  });
  console.log('The fleet has stopped.');
}

async function down({ dir }: DirFlag): Promise<void> {
  const { bringDown } = await import('../local/fleet/control-client.ts');
  const wasRunning = await bringDown(resolve(dir));
  console.log(wasRunning ? `The fleet has stopped. Its state is kept in ${dir}.` : `No fleet is running in ${dir}.`);
}

async function faults({ dir, ...wanted }: FaultFlags): Promise<void> {
  const { setCloudFaults } = await import('../local/cloud/control.ts');
  await setCloudFaults(cloudDirOf(dir), wanted);
  const { drop = 0, repeat = 0, reorder = 0 } = wanted;
  console.log(`The share of messages dropped is now ${drop}, repeated ${repeat}, and reordered ${reorder}.`);
}

export function devCommand(): Command {
  const dev = new Command('dev').description('run a whole fleet on this machine, and break it');
  const command = (name: string, summary: string, example: string): Command =>
    withExamples(dev.command(name), `dev ${name} ${example}`)
      .description(summary)
      .option('--dir <folder>', "the fleet's folder", DEFAULT_DEV_DIR);

  command('up', 'start a fleet, or resume the one in the folder', '--nodes 4 --pools 2 --detach')
    .option('--nodes <count>', 'how many nodes (default: 3)', wholeNumber)
    .option('--pools <count>', 'how many pools to spread them over (default: 1)', wholeNumber)
    .option('--grace <seconds>', 'node grace period (default: 20, or 50 with --kubeconfig)', wholeNumber)
    .option('--kubeconfig <file>', 'use this cluster instead of starting one')
    .option('--aws-endpoint <url>', 'use a stand-in for AWS, such as moto or LocalStack')
    .option('--addons', 'run the updater and the manager, so that the cluster gets what you publish')
    .option('--detach', 'return once the fleet is ready, and leave it running')
    .action(up);

  for (const { verb, summary, done } of NODE_COMMANDS) {
    command(verb, summary, 'node-1 node-2')
      .argument('<node...>', 'such as node-1')
      .action(async (names: string[], { dir }: DirFlag) => {
        const { commandNodes } = await import('../local/fleet/control-client.ts');
        await commandNodes(resolve(dir), verb, names);
        console.log(`${done}: ${names.join(', ')}`);
      });
  }

  command('faults', "make the cloud's messages unreliable; with no share given, reliable again", '--drop 0.2 --seed 1')
    .option('--drop <share>', 'the share to drop, from 0 to 1', share)
    .option('--repeat <share>', 'the share to deliver twice', share)
    .option('--reorder <share>', 'the share to deliver late', share)
    .option('--seed <number>', 'makes the choice of messages repeatable', wholeNumber)
    .action(faults);

  command('down', 'stop the fleet, and keep its folder', '--dir .rockpool/dev').action(down);
  return dev;
}
