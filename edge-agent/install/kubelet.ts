// Finds out how this node's kubelet is started and set up, as it would be without Rockpool.
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../lib/runtime/errors.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { exists } from './files.ts';
import type { Host } from './host.ts';
import { isPlainPath, KUBELET_UNIT } from './layout.ts';
import { unitState } from './systemd.ts';
import { expandCommand, flagValues, readEnvironmentFile, readService } from './unit-file.ts';

export interface Kubelet {
  /** Its `ExecStart` as it is written, so that a later change to one of its variables still counts. */
  readonly command: { readonly program: string; readonly args: string };
  readonly environment: Readonly<Record<string, string>>;
  readonly kubeconfig: string;
  /** The Node's name, unless a certificate says otherwise. */
  readonly name: string;
  /** The servers in its configuration file, which a `--cluster-dns` would replace. None if it has that flag. */
  readonly configuredDns: readonly string[];
  readonly clusterDomain: string | undefined;
  /** Undefined if it has no folder of manifests. */
  readonly staticPods: { readonly folder: string; readonly runtime?: string } | undefined;
}

/** Each of these starts kubelet itself, with a kubeconfig that it writes anew at every start. */
const DISTRIBUTIONS = {
  k3s: ['k3s', 'k3s-agent'],
  RKE2: ['rke2-server', 'rke2-agent'],
  k0s: ['k0sworker', 'k0scontroller'],
  MicroK8s: ['snap.microk8s.daemon-kubelite'],
};

const configurationSchema = z.object({
  clusterDNS: z.array(z.string()).nullish(),
  clusterDomain: z.string().nullish(),
  staticPodPath: z.string().nullish(),
  containerRuntimeEndpoint: z.string().nullish(),
});

async function refuseEmbeddedKubelet(host: Host): Promise<void> {
  for (const [name, units] of Object.entries(DISTRIBUTIONS)) {
    for (const unit of units) {
      if (!(await unitState(host, `${unit}.service`)).isStarted) continue;
      throw new InputError(
        `This node runs ${name}, whose kubelet is built in and cannot be pointed at the agent. ` +
          `Rockpool needs a node with a ${KUBELET_UNIT} of its own, as kubeadm and nodeadm make.`,
      );
    }
  }
}

async function readConfiguration(args: readonly string[]): Promise<z.infer<typeof configurationSchema>> {
  const folder = flagValues(args, 'config-dir').at(-1);
  const additions = folder && (await exists(folder)) ? (await readdir(folder)).sort() : [];
  const paths = [
    ...flagValues(args, 'config').slice(-1),
    ...additions.filter((name) => name.endsWith('.conf')).map((name) => join(folder ?? '', name)),
  ];
  const merged = {};
  for (const path of paths)
    if (await exists(path)) Object.assign(merged, await readUserFile(path, configurationSchema));
  return merged;
}

async function staticPodsOf(folder: string | undefined, endpoint: string | undefined): Promise<Kubelet['staticPods']> {
  // kubelet also takes a single file, beside which the agent could put nothing.
  const isFile = folder && (await stat(folder).catch(() => undefined))?.isDirectory() === false;
  if (!folder || isFile || !isPlainPath(folder)) return undefined;
  return endpoint ? { folder, runtime: endpoint.replace(/^unix:\/\//, '') } : { folder };
}

async function textOf(path: string): Promise<string> {
  return (await readIfPresent(path))?.toString() ?? '';
}

export async function findKubelet(host: Host): Promise<Kubelet> {
  await refuseEmbeddedKubelet(host);
  const unit = await unitState(host, KUBELET_UNIT);
  if (!unit.exists) {
    throw new InputError(
      `There is no ${KUBELET_UNIT}, or it is masked. Install kubelet, kubeadm and a container runtime.`,
    );
  }
  const { dropIn } = host.layout;
  const files = unit.files.filter((path) => path !== dropIn);
  const texts = await Promise.all(files.map(textOf));
  const overrider = files.find(
    (path, index) => index > 0 && basename(path) > basename(dropIn) && /^\s*ExecStart\s*=/m.test(texts[index] ?? ''),
  );
  if (overrider) throw new InputError(`${overrider} would override ${dropIn}. Give it a name that sorts earlier.`);

  const service = readService(texts);
  const [execStart = ''] = service.execStart;
  const [, program, args = ''] = /^([-+!]*(?:\S*\/)?kubelet)(?:\s+(.*))?$/.exec(execStart) ?? [];
  if (!program || service.execStart.length > 1) {
    throw new InputError(
      `${KUBELET_UNIT} starts ${execStart.split(/\s/)[0] || 'nothing'}, so join cannot add to kubelet's flags. ` +
        'Make its ExecStart run kubelet itself.',
    );
  }
  const fromFiles = (await Promise.all(service.environmentFiles.map(textOf))).map(readEnvironmentFile);
  const environment: Record<string, string> = Object.assign({}, service.environment, ...fromFiles);
  const words = expandCommand(execStart, environment);
  const last = (flag: string): string | undefined => flagValues(words, flag).at(-1);
  const kubeconfig = last('kubeconfig');
  if (!kubeconfig) {
    throw new InputError(
      `${KUBELET_UNIT} gives kubelet no --kubeconfig. Install the kubeadm package, whose drop-in does.`,
    );
  }
  const configuration = await readConfiguration(words);
  const { staticPodPath, containerRuntimeEndpoint } = configuration;
  const manifests =
    last('pod-manifest-path') ?? (staticPodPath && resolve(dirname(last('config') ?? '/'), staticPodPath));
  return {
    command: { program, args },
    environment,
    kubeconfig,
    name: (last('hostname-override') || '%H').replace('%H', host.name).trim().toLowerCase(),
    configuredDns: last('cluster-dns') === undefined ? (configuration.clusterDNS ?? []) : [],
    clusterDomain: last('cluster-domain') ?? configuration.clusterDomain ?? undefined,
    staticPods: await staticPodsOf(
      manifests || undefined,
      last('container-runtime-endpoint') ?? containerRuntimeEndpoint ?? undefined,
    ),
  };
}
