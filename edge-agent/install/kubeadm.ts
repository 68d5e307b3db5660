// Puts a machine in the cluster with `kubeadm join`, and takes it out again.
import type { Bootstrap } from '../../lib/protocol/enrolment.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { exists, fileOf, putState } from './files.ts';
import type { Host } from './host.ts';
import type { EntryOf, Journal } from './journal.ts';
import type { Kubelet } from './kubelet.ts';
import { KUBELET_UNIT, type Layout } from './layout.ts';
import { findBypassingServices } from './pods.ts';
import { type Check, programCheck } from './preflight.ts';
import type { Settings } from './settings.ts';
import { restartUnit, stopUnit, unitState } from './systemd.ts';
import { flagValues } from './unit-file.ts';

/** kubeadm waits up to five minutes for the cluster, and four for kubelet. */
const TIMEOUT_MS = 600_000;

/** Something that kubeadm has left on the machine, if there is any. */
async function firstTrace(layout: Layout): Promise<string | undefined> {
  for (const path of [layout.kubeadmKubeconfig, layout.kubeadmBootstrap, layout.kubeadmCertificate, layout.kubeadmCa]) {
    if (await exists(path)) return path;
  }
  return undefined;
}

export function kubeadmChecks(host: Host, { kubeconfig }: Kubelet): Check[] {
  const { layout } = host;
  const isBlank = async (): Promise<void> => {
    if (kubeconfig !== layout.kubeadmKubeconfig) {
      throw new InputError(
        `kubelet's ${kubeconfig} is missing, and kubeadm would not write it. ` +
          'Put the node in its cluster first, with the tool that set kubelet up, such as "nodeadm init".',
      );
    }
    // A failed kubeadm is undone with "kubeadm reset", which would take that too.
    const trace = await firstTrace(layout);
    if (trace) throw new InputError(`${trace} is left from another cluster. Run "kubeadm reset" first.`);
  };
  const fix = 'This machine is in no cluster yet, so install kubeadm, in the version of the cluster';
  return [isBlank, programCheck(host, ['kubeadm', 'version'], fix)];
}

/** With the token in it, kubeadm needs none on its command line, where other users would see it. */
function discoveryFile({ server, serverName, ca, token }: Bootstrap): string {
  const authority = ca && Buffer.from(ca).toString('base64');
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'bootstrap',
    clusters: [
      { name: 'cluster', cluster: { server, 'tls-server-name': serverName, 'certificate-authority-data': authority } },
    ],
    users: [{ name: 'bootstrap', user: { token } }],
    contexts: [{ name: 'bootstrap', context: { cluster: 'cluster', user: 'bootstrap' } }],
  });
}

export interface KubeadmJoin {
  readonly settings: Settings;
  readonly bootstrap: Bootstrap;
  readonly flags: readonly string[];
}

export async function joinCluster(
  host: Host,
  journal: Journal,
  { settings, bootstrap, flags }: KubeadmJoin,
  signal: AbortSignal,
): Promise<void> {
  const { layout } = host;
  await journal.recordFolder(layout.runtime);
  // "kubeadm reset" empties these, and leaves them.
  for (const path of [layout.kubeadmCa, layout.kubeadmCertificate]) await journal.recordParents(path);
  await journal.record({
    kind: 'kubeadm',
    name: settings.node,
    flags: flagValues(flags, 'cri-socket').map((socket) => `--cri-socket=${socket}`),
    wasStarted: (await unitState(host, KUBELET_UNIT)).isStarted,
  });
  await putState(layout.discovery, fileOf(discoveryFile(bootstrap), 0o600));
  try {
    const own = [`--discovery-file=${layout.discovery}`, `--node-name=${settings.node}`];
    const env = settings.proxy ? { HTTPS_PROXY: settings.proxy } : undefined;
    await host.run(['kubeadm', 'join', ...own, ...flags], { env, timeoutMs: TIMEOUT_MS, signal });
  } catch (error) {
    throw new InputError(messageOf(error).replaceAll(bootstrap.token, '(the bootstrap token)'));
  } finally {
    await putState(layout.discovery, { type: 'absent' });
  }
}

/**
 * kubelet starts pods as soon as kubeadm has run, which is before there is an agent. A kube-proxy of that time would
 * never read through the agent, and so would know no Service after an offline boot. kubelet starts these again.
 */
export async function restartEarlyServices(host: Host, podAddress: string | undefined): Promise<void> {
  const pids = podAddress ? await findBypassingServices(host.layout, podAddress) : [];
  if (pids.length === 0) return;
  host.say('- restart the kube-proxy or CoreDNS that started before the agent');
  // Only the shell is sure to have a "kill". It fails if one has ended by itself, which does as well.
  await host.run(['sh', '-c', 'kill "$@" || true', 'sh', ...pids]);
}

/** The cloud deletes the Node when the enrolment is withdrawn, since a node may not delete itself. */
export async function undoKubeadm(host: Host, { flags, wasStarted }: EntryOf<'kubeadm'>): Promise<void> {
  await stopUnit(host, KUBELET_UNIT);
  if (await firstTrace(host.layout))
    await host.run(['kubeadm', 'reset', '--force', ...flags], { timeoutMs: TIMEOUT_MS });
  // As its package leaves it, kubelet fails and restarts until it has a configuration.
  if (wasStarted) await restartUnit(host, KUBELET_UNIT).catch(() => {});
}
