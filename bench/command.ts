// Reads the benchmark's command line.
import { Command } from 'commander';
import { table } from '../cli/output.ts';
import { MAX_POOL_SIZE } from '../lib/protocol/names.ts';
import type { AnyBenchmark, Benchmark, FleetBenchmark, KernelBenchmark, LabBenchmark } from './benchmark.ts';

/** One process holds every cluster's connection and updater. */
const MAX_CLUSTERS = 5000;
const MAX_SECONDS = 86_400;

export type Orders = { readonly name: string; readonly json: boolean; readonly check: boolean } & (
  | { readonly benchmark: Benchmark; readonly nodes: number }
  | { readonly benchmark: FleetBenchmark; readonly clusters: number }
  | { readonly benchmark: LabBenchmark; readonly nodes: number; readonly seconds: number }
  | { readonly benchmark: KernelBenchmark }
);

interface Flags {
  readonly nodes?: string;
  readonly clusters?: string;
  readonly seconds?: string;
  readonly json?: boolean;
  readonly check?: boolean;
}

function hasSize(benchmark: AnyBenchmark): benchmark is Benchmark | FleetBenchmark | LabBenchmark {
  return 'nodes' in benchmark || 'clusters' in benchmark;
}

function sizeOf(benchmark: Benchmark | FleetBenchmark | LabBenchmark) {
  return 'nodes' in benchmark
    ? ({ unit: 'nodes', ...benchmark.nodes, most: MAX_POOL_SIZE } as const)
    : ({ unit: 'clusters', ...benchmark.clusters, most: MAX_CLUSTERS } as const);
}

/** Throws a `CommanderError` once it has written the help, or what is wrong. */
export function readOrders(
  args: readonly string[],
  benchmarks: ReadonlyMap<string, AnyBenchmark>,
  writeErr: (text: string) => void,
): Orders {
  const rows = [...benchmarks].map(([name, each]) => [
    name,
    hasSize(each) ? `${sizeOf(each).usual} ${sizeOf(each).unit}` : 'fixed',
    each.summary,
  ]);
  const known = table(['NAME', 'SIZE', 'MEASURES'], rows);
  const command: Command = new Command('npm run bench --')
    .description('Runs one benchmark on a fleet of its own, on this machine.')
    .argument('[name]', 'the benchmark')
    .option('--nodes <count>', "the pool's size, instead of the benchmark's usual one")
    .option('--clusters <count>', "the fleet's size, instead of the benchmark's usual one")
    .option('--seconds <count>', 'how long to measure for, if the benchmark watches the lab')
    .option('--json', 'print the figures as JSON')
    .option('--check', 'exit with 1 if a target is missed')
    .addHelpText('after', `\n${known}`)
    .configureOutput({ writeErr })
    .exitOverride()
    .parse(args, { from: 'user' });

  const [name = ''] = command.args;
  const benchmark = benchmarks.get(name);
  if (!benchmark) {
    const fault = name ? `there is no benchmark "${name}"` : 'no benchmark was named';
    command.error(`error: ${fault}. Run "npm run bench -- NAME" with one of these:\n${known}`);
  }
  const { json = false, check = false, ...sizes } = command.opts<Flags>();
  const flags = { name, json, check };
  if (!hasSize(benchmark)) {
    for (const flag of Object.keys(sizes)) command.error(`error: ${name} has no --${flag}. Its size is fixed.`);
    return { ...flags, benchmark };
  }
  const { unit, ...bounds } = sizeOf(benchmark);
  const stray = Object.keys(sizes).find((flag) => !(flag in benchmark));
  if (stray) command.error(`error: ${name} has no --${stray}. Its size is given with --${unit}.`);
  const read = (flag: keyof typeof sizes, { usual, least, most }: Record<keyof typeof bounds, number>): number => {
    const given = sizes[flag] ?? String(usual);
    if (/^\d+$/.test(given) && Number(given) >= least && Number(given) <= most) return Number(given);
    command.error(`error: for ${name}, --${flag} must be a whole number from ${least} to ${most}, not "${given}".`);
  };
  const size = read(unit, bounds);
  if ('seconds' in benchmark)
    return { ...flags, benchmark, nodes: size, seconds: read('seconds', { ...benchmark.seconds, most: MAX_SECONDS }) };
  return 'nodes' in benchmark ? { ...flags, benchmark, nodes: size } : { ...flags, benchmark, clusters: size };
}
