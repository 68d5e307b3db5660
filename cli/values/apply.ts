// `rockpool values apply`: compares a file with the fleet, and writes only what differs.
import type { OperatorClient } from '../../lib/operator/client.ts';
import { applyChange, changeSettings, listSettings, type Settings } from '../../lib/operator/values.ts';
import { confirm, connect } from '../fleet.ts';
import type { FleetOptions } from '../options.ts';
import { print } from '../output.ts';
import { type Registered, readValuesFile } from './file.ts';

export interface ApplyValuesOptions extends FleetOptions {
  readonly file: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

const nameOf = ({ cluster, pool }: { readonly cluster: string; readonly pool?: string }): string =>
  pool ? `pool ${cluster}/${pool}` : `cluster ${cluster}`;

function flatten(settings: Settings | undefined): Map<string, unknown> {
  const { values = {}, addons = {}, ingressDomain, prometheus } = settings ?? {};
  const under = (prefix: string, record: object): [string, unknown][] =>
    Object.entries(record).map(([name, value]) => [prefix + name, value]);
  const entries = [
    ...under('', { ingressDomain, prometheus }),
    ...under('addons.', addons),
    ...under('values.', values),
  ];
  return new Map(entries.filter(([, value]) => value !== undefined));
}

/** Names only: a value may be a secret, and this ends up in the logs of pipelines. */
function differences(stored: Settings | undefined, wanted: Settings): string[] {
  const [before, after] = [flatten(stored), flatten(wanted)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => before.get(name) !== after.get(name))
    .map((name) => `${before.has(name) ? (after.has(name) ? '~' : '-') : '+'}${name}`);
}

async function readRegistered(operator: OperatorClient): Promise<Registered> {
  const [clusters, pools] = await Promise.all([operator.listClusters(), operator.listPools()]);
  const registered = new Map(clusters.map(({ name }) => [name, new Set<string>()]));
  for (const { cluster, name } of pools) registered.get(cluster)?.add(name);
  return registered;
}

export async function applyValues(options: ApplyValuesOptions): Promise<void> {
  using operator = await connect(options);
  const declared = await readValuesFile(options.file, await readRegistered(operator));
  const stored = new Map((await listSettings(operator)).map((view) => [nameOf(view), view]));
  const steps = declared
    .map((change) => ({ change, changes: differences(stored.get(nameOf(change)), applyChange(undefined, change)) }))
    .filter(({ changes }) => changes.length > 0);

  for (const { change, changes } of steps) print(`${nameOf(change)}: ${changes.join(' ')}`);
  if (!options.dryRun) {
    const removed = steps.flatMap(({ changes }) => changes).filter((line) => line.startsWith('-')).length;
    if (removed > 0) await confirm(`Remove the ${removed} marked "-", which the file leaves out?`, options);
    await changeSettings(
      operator,
      steps.map(({ change }) => change),
    );
  }
  print(`${steps.length} changed, ${declared.length - steps.length} unchanged${options.dryRun ? ' (dry run)' : ''}`);
}
