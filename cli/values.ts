// `rockpool values`: what the operator says to fit add-ons to a cluster or a pool.
import { Command, InvalidArgumentError } from 'commander';
import type { SettingsChange, SettingsView } from '../lib/operator/values.ts';
import { InputError } from '../lib/runtime/errors.ts';
import { chooseCluster, confirm, connect } from './fleet.ts';
import {
  CLUSTER_FILTER,
  CLUSTER_OPTION,
  type ClusterOptions,
  forFleet,
  JSON_OPTION,
  type ListOptions,
  list,
  nonEmpty,
  YES_OPTION,
} from './options.ts';
import { note, print, printJson, table } from './output.ts';
import type { ApplyValuesOptions } from './values/apply.ts';

type Pair = readonly [name: string, value: string];

interface SetOptions extends ClusterOptions {
  readonly pool?: string;
  readonly enable?: readonly string[];
  readonly disable?: readonly string[];
  readonly ingressDomain?: string;
  readonly prometheus?: string;
}

interface UnsetOptions extends ClusterOptions {
  readonly pool?: string;
  readonly switch?: readonly string[];
  readonly ingressDomain?: boolean;
  readonly prometheus?: boolean;
}

const POOL_OPTION = ['--pool <name>', 'the values of this pool, and not of the cluster', nonEmpty] as const;

const api = () => import('../lib/operator/values.ts');

/** A value stays text until an add-on's declaration gives it a type, so 0123 and yes arrive as written. */
function pair(text: string, earlier: readonly Pair[] = []): Pair[] {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write name=value.');
  return [...earlier, [text.slice(0, at), text.slice(at + 1)]];
}

function recordOf<Value>(entries: readonly (readonly [string, Value])[]): Record<string, Value> | undefined {
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

async function change(command: Command, fields: Omit<SettingsChange, 'cluster'>): Promise<void> {
  if (Object.values(fields).every((field) => field === undefined)) {
    command.error('error: There is nothing to change. Name a value or an option.');
  }
  const options = command.opts<ClusterOptions & { pool?: string; yes?: boolean }>();
  using operator = await connect(options);
  const { pool } = options;
  const cluster = await chooseCluster(operator, options.cluster);
  const place = pool ? `pool ${cluster}/${pool}` : `cluster ${cluster}`;
  // With no switch, an add-on is as its release says, which may be off.
  const doomed = Object.entries(fields.addons ?? {}).flatMap(([name, isOn]) => (isOn ? [] : name));
  if (doomed.length > 0)
    await confirm(`This may delete the objects of ${doomed.join(', ')} in ${place}. Go on?`, options);
  const [outcome] = await (await api()).changeSettings(operator, [{ cluster, pool, ...fields }]);
  print(`values of ${place} ${outcome}`);
}

async function set(pairs: readonly Pair[], options: SetOptions, command: Command): Promise<void> {
  const { enable = [], disable = [], ingressDomain, prometheus } = options;
  const both = enable.find((name) => disable.includes(name));
  if (both) throw new InputError(`The add-on "${both}" is both enabled and disabled. Choose one.`);
  const addons = recordOf([...enable, ...disable].map((name) => [name, enable.includes(name)]));
  await change(command, { values: recordOf(pairs), addons, ingressDomain, prometheus });
}

function unset(names: readonly string[], options: UnsetOptions, command: Command): Promise<void> {
  return change(command, {
    values: recordOf(names.map((name) => [name, null])),
    addons: recordOf((options.switch ?? []).map((name) => [name, null])),
    ingressDomain: options.ingressDomain ? null : undefined,
    prometheus: options.prometheus ? null : undefined,
  });
}

function rowsOf({ cluster, pool = '', values, addons, ingressDomain, prometheus }: SettingsView): string[][] {
  const settings = [
    ...Object.entries({ ingressDomain, prometheus }),
    ...Object.entries(addons).map(([name, on]) => [`addons.${name}`, on ? 'on' : 'off']),
    ...Object.entries(values).map(([name, value]) => [`values.${name}`, value === '' ? '""' : String(value)]),
  ];
  return settings.flatMap(([name, value]) => (name && value ? [[cluster, pool, name, value]] : []));
}

async function show(options: ListOptions & { pool?: string }): Promise<void> {
  using operator = await connect(options);
  const all = await (await api()).listSettings(operator, { cluster: options.cluster });
  const views = all.filter(({ pool }) => !options.pool || pool === options.pool);
  if (options.json) return printJson(views);
  if (views.length === 0) return note('There are no values. Set some with "rockpool values set".');
  print(table(['CLUSTER', 'POOL', 'NAME', 'VALUE'], views.flatMap(rowsOf)));
}

export function valuesCommand(): Command {
  const values = new Command('values').description(
    'fit add-ons to a cluster or a pool: values, switches, Ingress domain',
  );
  forFleet(
    values.command('set'),
    'set values and switches. They take effect at once, with no rollout',
    'values set region=east --ingress-domain apps.east.example.com --enable monitoring',
    'values set --pool shop-17 tills=4 currency=CHF',
  )
    .argument('[name=value...]', 'values for the templates', pair, [])
    .option(...CLUSTER_OPTION)
    .option(...POOL_OPTION)
    .option('--enable <addons>', 'switch add-ons on', list)
    .option('--disable <addons>', 'switch add-ons off, which removes them', list)
    .option('--ingress-domain <domain>', "the cluster's Ingress domain", nonEmpty)
    .option('--prometheus <url>', "where a central Prometheus reaches the cluster's own", nonEmpty)
    .option(...YES_OPTION)
    .action(set);
  forFleet(values.command('unset'), 'remove values and switches', 'values unset region --switch monitoring')
    .argument('[name...]', 'the values to remove')
    .option(...CLUSTER_OPTION)
    .option(...POOL_OPTION)
    .option('--switch <addons>', 'neither enable nor disable these add-ons', list)
    .option('--ingress-domain', 'remove the Ingress domain')
    .option('--prometheus', "remove the address of the cluster's Prometheus")
    .option(...YES_OPTION)
    .action(unset);
  forFleet(values.command('list'), 'list what is set', 'values list --cluster east')
    .option(...CLUSTER_FILTER)
    .option('--pool <name>', 'only pools of this name', nonEmpty)
    .option(...JSON_OPTION)
    .action(show);
  forFleet(
    values.command('apply'),
    'make the clusters and pools in a file have exactly its values',
    'values apply -f examples/values.yaml --dry-run',
  )
    .requiredOption('-f, --file <path>', 'YAML or JSON', nonEmpty)
    .option('--dry-run', 'say what would change, and change nothing')
    .option(...YES_OPTION)
    .action(async (options: ApplyValuesOptions) => (await import('./values/apply.ts')).applyValues(options));
  return values;
}
