// How kubelet would be started at the next boot: as its unit says, or without systemd, as it runs now.
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { exists, namesIn } from '../install/files.ts';
import type { Host } from '../install/host.ts';
import { KUBELET_UNIT } from '../install/layout.ts';
import { unitState } from '../install/systemd.ts';
import { expandCommand, flagValues, readEnvironmentFile, readService } from '../install/unit-file.ts';
import { Unexaminable } from './finding.ts';

export interface KubeletSetup {
  readonly kubeconfig: string | undefined;
  readonly runtimeSocket: string;
  readonly imageSocket: string;
  readonly clusterDns: readonly string[];
  readonly rootDir: string;
  /** How much must be free, by kubelet's name for the signal, or it evicts pods. */
  readonly evictionHard: Readonly<Record<string, string>>;
}

const DEFAULT_EVICTION = { 'nodefs.available': '10%', 'imagefs.available': '15%' };

const configurationSchema = z
  .object({
    containerRuntimeEndpoint: z.string().nullable(),
    imageServiceEndpoint: z.string().nullable(),
    clusterDNS: z.array(z.string()).nullable(),
    evictionHard: z.record(z.string(), z.coerce.string()).nullable(),
    mergeDefaultEvictionSettings: z.boolean().nullable(),
  })
  .partial();

async function textOf(path: string): Promise<string> {
  return (await readIfPresent(path))?.toString() ?? '';
}

async function commandOfUnit(host: Host): Promise<string[] | undefined> {
  if (!(await exists(host.layout.systemdMark))) return undefined;
  const service = readService(await Promise.all((await unitState(host, KUBELET_UNIT)).files.map(textOf)));
  // A fallback ends with the boot.
  const files = service.environmentFiles.filter((path) => path !== host.layout.fallback);
  const fromFiles = (await Promise.all(files.map(textOf))).map(readEnvironmentFile);
  const command = expandCommand(service.execStart[0] ?? '', Object.assign({}, service.environment, ...fromFiles));
  return basename(command[0] ?? '') === 'kubelet' ? command : undefined;
}

async function runningCommands({ layout }: Host): Promise<string[][]> {
  const commands: string[][] = [];
  for (const pid of ((await namesIn(layout.proc)) ?? []).filter((name) => /^\d+$/.test(name))) {
    // A process may end at any moment.
    const command = (await readFile(join(layout.proc, pid, 'cmdline'), 'utf8').catch(() => '')).split('\0');
    if (basename(command[0] ?? '') === 'kubelet') commands.push(command);
  }
  return commands;
}

async function configurationOf(command: readonly string[]): Promise<z.infer<typeof configurationSchema>> {
  const folder = flagValues(command, 'config-dir').at(-1) ?? '';
  const additions = ((folder && (await namesIn(folder))) || []).filter((name) => name.endsWith('.conf')).sort();
  const merged = {};
  for (const path of [...flagValues(command, 'config').slice(-1), ...additions.map((name) => join(folder, name))]) {
    Object.assign(merged, await readUserFile(path, configurationSchema));
  }
  return merged;
}

/** Of several kubelets, as on a machine whose containers are nodes, it takes the one with this kubeconfig. */
export async function findKubeletSetup(host: Host, kubeconfig: string | undefined): Promise<KubeletSetup> {
  const ofUnit = await commandOfUnit(host);
  const commands = ofUnit ? [ofUnit] : await runningCommands(host);
  const command = commands.find((each) => flagValues(each, 'kubeconfig').at(-1) === kubeconfig) ?? commands[0];
  if (!command) {
    throw new Unexaminable(`No kubelet runs, and no ${KUBELET_UNIT} starts one`, 'Start kubelet, and ask again.');
  }
  const last = (flag: string): string | undefined => flagValues(command, flag).at(-1);
  const listed = (flag: string): string[] => flagValues(command, flag).flatMap((value) => value.split(','));
  const file = await configurationOf(command);
  const runtime = last('container-runtime-endpoint') || file.containerRuntimeEndpoint;
  const socketOf = (endpoint: string | null | undefined): string =>
    endpoint?.replace(/^unix:\/\//, '') || join(host.layout.root, 'run/containerd/containerd.sock');
  const thresholds = last('eviction-hard')
    ? Object.fromEntries(listed('eviction-hard').map((each) => each.split('<')))
    : file.evictionHard;
  return {
    kubeconfig: last('kubeconfig'),
    runtimeSocket: socketOf(runtime),
    imageSocket: socketOf(last('image-service-endpoint') || file.imageServiceEndpoint || runtime),
    clusterDns: last('cluster-dns') ? listed('cluster-dns') : (file.clusterDNS ?? []),
    rootDir: last('root-dir') ?? join(host.layout.root, 'var/lib/kubelet'),
    evictionHard: { ...((!thresholds || file.mergeDefaultEvictionSettings) && DEFAULT_EVICTION), ...thresholds },
  };
}
