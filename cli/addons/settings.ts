// `rockpool addons list`, `enable`, `disable` and `set`. They need only the role `rockpool-addon-user`.
import {
  ADDONS_PATH,
  type AddonResource,
  addonResourceSchema,
  listAddons,
} from '../../cluster-agent/manager/addon-resource.ts';
import { TARGET } from '../../cluster-agent/state/target.ts';
import { admit, describeDeclaration, refusal } from '../../lib/addons/declarations.ts';
import { quoted, suggestion } from '../../lib/addons/names.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { hasStatus } from '../../lib/kube/status.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { lookUp } from '../../lib/runtime/records.ts';
import { monotonicNow, sleep } from '../../lib/runtime/tasks.ts';
import { confirm } from '../fleet.ts';
import { note, print, printJson, table } from '../output.ts';
import { type KubeOptions, withCluster } from './cluster.ts';
import { requireNames } from './wanted.ts';

const VERDICT_MS = 15_000;

async function readAll(client: KubeClient, signal: AbortSignal): Promise<AddonResource[]> {
  const resources = await listAddons(client, signal);
  if (resources) return resources;
  throw new InputError(
    'This cluster has no add-on manager yet. One comes with its first release, which "rockpool rollout status" follows. ' +
      'The cluster must have been added with --enable addons. Without a fleet, use "rockpool addons apply".',
  );
}

async function readOne(client: KubeClient, name: string, signal: AbortSignal): Promise<AddonResource> {
  const resources = await readAll(client, signal);
  const found = resources.find(({ metadata }) => metadata.name === name);
  if (found) return found;
  const names = resources.map(({ metadata }) => metadata.name);
  throw new InputError(`There is no add-on ${quoted(name)}. ${suggestion(name, names)}`);
}

function printParameters({ status: { description, parameters = {}, accepted } }: AddonResource): void {
  const rows = Object.entries(parameters).map(([name, declaration]) => {
    const value = lookUp(accepted?.parameters, name);
    const shown = value === undefined ? `${JSON.stringify(declaration.default)} (default)` : JSON.stringify(value);
    return [name, shown, describeDeclaration(declaration), declaration.description ?? ''];
  });
  if (description) print(`\n${description}`);
  print(
    `\n${rows.length > 0 ? table(['PARAMETER', 'VALUE', 'ALLOWED', 'DESCRIPTION'], rows) : 'It has no parameters.'}`,
  );
}

export async function listCommand(name: string | undefined, options: KubeOptions & { json?: boolean }): Promise<void> {
  const resources = await withCluster(options, async (client, signal) =>
    name === undefined ? readAll(client, signal) : [await readOne(client, name, signal)],
  );
  if (options.json)
    return printJson(resources.map(({ metadata, spec, status }) => ({ name: metadata.name, spec, ...status })));
  if (resources.length === 0) return note('The cluster has no add-ons yet.');
  const rows = resources.map(({ metadata, status: { mode, state, desired, applied, healthy, message } }) =>
    [metadata.name, mode, state, desired, applied, healthy, message].map((cell) => cell ?? ''),
  );
  print(table(['NAME', 'MODE', 'STATE', 'DESIRED', 'APPLIED', 'HEALTHY', 'MESSAGE'], rows));
  if (name !== undefined) resources.forEach(printParameters);
}

/** A user who may not read the target is taken to be in a cluster with a manager. */
async function hasManager(client: KubeClient, signal: AbortSignal): Promise<boolean> {
  try {
    return (await TARGET.read(client, signal)) !== undefined;
  } catch (error) {
    if (hasStatus(error, 403)) return true;
    throw error;
  }
}

/** Saves the change, and waits a little for the manager to say whether it is in force. */
async function change(
  client: KubeClient,
  name: string,
  spec: object,
  done: string,
  signal: AbortSignal,
): Promise<void> {
  const path = `${ADDONS_PATH}/${name}`;
  let resource = addonResourceSchema.parse(await client.patch(path, 'merge', { spec }, { signal }));
  const { generation } = resource.metadata;
  if (!(await hasManager(client, signal))) {
    print(`add-on ${name} ${done}`);
    return note('No manager runs here, so this takes effect at the next "rockpool addons apply".');
  }
  const deadline = monotonicNow() + VERDICT_MS;
  const isSeen = (): boolean => (resource.status.observedGeneration ?? 0) >= generation;
  while (!isSeen() && monotonicNow() < deadline) {
    await sleep(200, signal);
    resource = await client.get(path, addonResourceSchema, { signal });
  }
  const { settingError } = resource.status;
  if (isSeen() && settingError) throw new InputError(`The setting is saved, but not in force: ${settingError}`);
  print(`add-on ${name} ${done}`);
  if (!isSeen()) note('The manager has not seen this yet. Follow it with "rockpool addons list".');
}

export function switchCommand(name: string, enabled: boolean, options: KubeOptions & { yes?: boolean }): Promise<void> {
  return withCluster(options, async (client, signal) => {
    const { status } = await readOne(client, name, signal);
    if (!enabled && status.mode === 'required')
      throw new InputError(`Add-on ${name} is required, and cannot be switched off.`);
    if (!enabled)
      await confirm(`Switch off ${name}? Its objects are deleted, but for Namespaces, CRDs and volumes.`, options);
    await change(client, name, { enabled }, enabled ? 'enabled' : 'disabled', signal);
  });
}

export async function setCommand(
  name: string,
  given: Readonly<Record<string, string>> | undefined,
  options: KubeOptions & { unset?: string[] },
): Promise<void> {
  const [pairs, { unset = [] }] = [Object.entries(given ?? {}), options];
  if (pairs.length + unset.length === 0) {
    throw new InputError(`Give NAME=VALUE, or --unset NAME. "rockpool addons list ${name}" shows the parameters.`);
  }
  await withCluster(options, async (client, signal) => {
    const { spec, status } = await readOne(client, name, signal);
    const declared = status.parameters ?? {};
    requireNames('parameter', unset, Object.keys({ ...declared, ...spec.parameters }));
    const values = pairs.map(([parameter, text]) => {
      const declaration = lookUp(declared, parameter);
      if (!declaration) {
        throw new InputError(
          `There is no parameter ${quoted(parameter)}. ${suggestion(parameter, Object.keys(declared))}`,
        );
      }
      const value = admit(declaration, text);
      if (value === undefined) throw new InputError(`Parameter "${parameter}" ${refusal(declaration, text)}.`);
      return [parameter, value];
    });
    const parameters = Object.fromEntries([...unset.map((parameter) => [parameter, null]), ...values]);
    await change(client, name, { parameters }, 'set', signal);
  });
}
