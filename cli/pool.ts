// `rockpool pool`: the groups of nodes that share a LAN.
import { Command, InvalidArgumentError } from 'commander';
import { type LabelRequirement, matchesLabels, parseLabelSelector } from '../lib/kube/selectors.ts';
import { messageOf } from '../lib/runtime/errors.ts';
import { sizeText } from '../lib/runtime/size-text.ts';
import { chooseCluster, confirm, connect } from './fleet.ts';
import { announceFate, type FateOptions, fateOption, printRemoval } from './node.ts';
import {
  CLUSTER_FILTER,
  CLUSTER_OPTION,
  type ClusterOptions,
  forFleet,
  JSON_OPTION,
  type ListOptions,
  list,
  nonEmpty,
  type RemoveOptions,
  YES_OPTION,
} from './options.ts';
import { fittedTable, labelsText, note, print, printJson } from './output.ts';
import type { ApplyOptions } from './pool/apply.ts';
import { switchedOffIn } from './pool/losses.ts';
import { type SpecOptions, specOf, withSpecOptions } from './pool/options.ts';
import { usageCommand } from './pool/usage.ts';

type SetOptions = SpecOptions & { readonly removeLabel?: string[]; readonly yes?: boolean };

function selector(text: string, earlier: readonly LabelRequirement[] = []): LabelRequirement[] {
  try {
    return [...earlier, ...parseLabelSelector(text)];
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

async function create(name: string, options: SpecOptions): Promise<void> {
  using operator = await connect(options);
  const cluster = await chooseCluster(operator, options.cluster);
  await operator.createPool({ cluster, name, ...specOf(options) });
  print(`pool ${cluster}/${name} created`);
}

async function show(options: ListOptions & { selector?: LabelRequirement[] }): Promise<void> {
  using operator = await connect(options);
  const all = await operator.listPools({ cluster: options.cluster });
  const pools = all.filter((pool) => matchesLabels(options.selector ?? [], pool.labels));
  if (options.json) return printJson(pools);
  if (all.length === 0) return note('There are no pools. Make one with "rockpool pool create".');
  if (pools.length === 0) return note('No pool matches the selector.');
  const rows = pools.map(({ cluster, name, phase, members, settings, labels }) => {
    const relay = settings.heartbeatRelay ? `on${settings.metered ? ', metered' : ''}` : 'off';
    const { preferredLeaders, channel = '', maintenanceWindow = '', dataBudget } = settings;
    const optional = [preferredLeaders.join(','), channel, maintenanceWindow, dataBudget ? sizeText(dataBudget) : ''];
    return [cluster, name, phase, members.length, relay, ...optional, labelsText(labels)];
  });
  const header = ['CLUSTER', 'NAME', 'PHASE', 'NODES', 'RELAY', 'PREFERRED LEADERS', 'CHANNEL', 'WINDOW', 'BUDGET'];
  print(fittedTable([...header, 'LABELS'], rows));
}

async function set(name: string, options: SetOptions, command: Command): Promise<void> {
  const { label, removeLabel } = options;
  if ([label, removeLabel, ...Object.values(specOf(options).settings ?? {})].every((given) => given === undefined)) {
    command.error('error: give --label, --remove-label or a setting to change.');
  }
  using operator = await connect(options);
  const cluster = await chooseCluster(operator, options.cluster);
  const losses = switchedOffIn(specOf(options));
  if (losses.length > 0) await confirm(`Switch off ${losses.join(' and ')} in pool "${cluster}/${name}"?`, options);
  const labels = { ...Object.fromEntries((removeLabel ?? []).map((key) => [key, null])), ...label };
  const { outcome } = await operator.patchPool({ cluster, name, ...specOf(options), labels });
  print(`pool ${cluster}/${name} ${outcome}`);
}

async function remove(name: string, options: ClusterOptions & RemoveOptions & FateOptions): Promise<void> {
  const { force } = options;
  using operator = await connect(options);
  const cluster = await chooseCluster(operator, options.cluster);
  // A removal that was cut short goes on without --force, and must not then delete Nodes that the first was to keep.
  const nodes = force || options.nodes !== 'auto' ? options.nodes : 'keep';
  if (force || nodes === 'delete') await announceFate(operator, cluster, nodes, ({ pool }) => pool === name);
  await confirm(`Remove pool "${cluster}/${name}"${force ? ', and disconnect its nodes for good' : ''}?`, options);
  printRemoval(`pool ${cluster}/${name}`, await operator.removePool({ cluster, name, force, nodes }));
}

export function poolCommand(): Command {
  const pool = new Command('pool').description('create, list, change and remove pools, and see what data they use');
  withSpecOptions(
    forFleet(pool.command('create <name>'), 'create a pool', 'pool create shop-17 --label region=north'),
  ).action(create);
  forFleet(pool.command('list'), 'list the pools', "pool list -l 'region in (north,east),!canary'")
    .option(...CLUSTER_FILTER)
    .option('-l, --selector <selector>', 'only pools whose labels match, as in kubectl', selector)
    .option(...JSON_OPTION)
    .action(show);
  withSpecOptions(
    forFleet(
      pool.command('set <name>'),
      "change some of a pool's labels and settings",
      'pool set shop-17 --label tier=gold --remove-label canary --preferred-leaders till-1,till-2',
      'pool set shop-17 --filter poolNodes=flanneld --filter nodePorts= --keep-pods-while-dark 3d',
      'pool set shop-17 --channel candidate --maintenance-window "Mon-Thu 22:00-04:00 Europe/Berlin"',
      'pool set shop-17 --metered on --data-budget 2GB',
      'pool set hub --network on --public-address hub-1=203.0.113.7',
    ),
  )
    .option('--remove-label <key>', 'remove a label (repeatable)', list)
    .option(...YES_OPTION)
    .action(set);
  forFleet(
    pool.command('apply'),
    'give the pools in a file exactly its labels and settings, creating those that are missing',
    'pool apply -f examples/pools.yaml --dry-run',
  )
    .requiredOption('-f, --file <file>', 'YAML or JSON', nonEmpty)
    .option('--cluster <name>', 'the cluster of pools for which the file names none', nonEmpty)
    .option('--dry-run', 'show what would change, and change nothing')
    .option(...YES_OPTION)
    .action(async (options: ApplyOptions) => {
      using operator = await connect(options);
      await (await import('./pool/apply.ts')).applyPools(operator, options);
    });
  pool.addCommand(usageCommand());
  forFleet(pool.command('remove <name>'), 'remove a pool and its tokens', 'pool remove shop-17 --force')
    .option(...CLUSTER_OPTION)
    .option('--force', 'remove it though it has nodes, and disconnect them')
    .addOption(fateOption())
    .option(...YES_OPTION)
    .action(remove);
  return pool;
}
