// Looks at the node, and works out what it should become. It changes nothing.
import { InputError } from '../../lib/runtime/errors.ts';
import { readPem } from '../host/config.ts';
import type { Goal } from './changes.ts';
import type { Host } from './host.ts';
import type { Journal } from './journal.ts';
import { readClusterAccess } from './kubeconfig.ts';
import { findKubelet, type Kubelet } from './kubelet.ts';
import { type Program, planProgram } from './program.ts';
import type { CloudRoute } from './reach.ts';
import { readReleaseKeys } from './release-keys.ts';
import { type SettingOptions, type Settings, SettingsFile } from './settings.ts';

export interface Survey {
  readonly kubelet: Kubelet;
  readonly program: Program;
  readonly settings: Settings;
  readonly cloud: CloudRoute;
  /** Undefined while the node is in no cluster. */
  readonly goal: Goal | undefined;
}

/** The enrolment and the store are bound to these. */
function refuseMove(before: Settings, after: Settings): void {
  const fixed = {
    node: [before.node, after.node],
    stateDir: [before.stateDir, after.stateDir],
    'store.keyFile': [before.store.keyFile, after.store.keyFile],
  };
  for (const [setting, [was, is]] of Object.entries(fixed)) {
    if (was !== is) throw new InputError(`${setting} cannot change from ${was} to ${is}. Run "rockpool reset" first.`);
  }
}

export async function survey(host: Host, journal: Journal, options: SettingOptions): Promise<Survey> {
  const { layout } = host;
  const kubelet = await findKubelet(host);
  const access = await readClusterAccess(kubelet, layout);
  const file = await SettingsFile.open(layout);
  const hasJoined = journal.done.length > 0;
  if (hasJoined && !access) {
    throw new InputError(
      `${kubelet.kubeconfig} is gone, so the node has left its cluster. Run "rockpool reset" first.`,
    );
  }
  if (access && options.nodeName !== undefined && options.nodeName !== access.node) {
    throw new InputError(`This node is already in its cluster as ${access.node}. Leave out --node-name.`);
  }
  const before = hasJoined ? file.settingsIfSound() : undefined;
  if (!hasJoined || file.isNew) file.suggest(kubelet, access);
  file.follow(access?.node ?? options.nodeName ?? kubelet.name, kubelet, access);
  file.pin(await readReleaseKeys(options.releaseKey ?? []));
  file.take(options);
  const settings = file.settings();
  if (before) refuseMove(before, settings);

  const caFile = options.cloudCa ?? settings.cloud.caFile;
  const ca = caFile && (await readPem(caFile, options.cloudCa ? '--cloud-ca' : 'cloud.caFile'));
  const cloud = { url: settings.cloud.url, ca, proxy: settings.proxy };
  const program = await planProgram(host);
  if (!access) return { kubelet, program, settings, cloud, goal: undefined };

  const config = file.config();
  const settingsFiles = new Map<string, Buffer>();
  if (config.apiServer.caFile === layout.clusterCa) settingsFiles.set(layout.clusterCa, Buffer.from(access.ca));
  if (ca && config.cloud.caFile === layout.cloudCa) settingsFiles.set(layout.cloudCa, Buffer.from(ca));
  settingsFiles.set(layout.config, file.content);
  return { kubelet, program, settings, cloud, goal: { config, clusterCa: access.ca, settingsFiles, program, kubelet } };
}
