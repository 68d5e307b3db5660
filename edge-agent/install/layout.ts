// Where `join` puts things, and where it looks. A test gives another root than "/".
import { join } from 'node:path';

export const AGENT_UNIT = 'rockpool-agent.service';
export const GUARD_UNIT = 'rockpool-guard.service';
export const KUBELET_UNIT = 'kubelet.service';

export function layoutUnder(root: string) {
  const at = (path: string): string => join(root, path);
  return {
    root,
    journal: at('/var/lib/rockpool-join.json'),
    state: at('/var/lib/rockpool'),
    programs: at('/opt/rockpool'),
    /** What the agent has installed by itself. It can write here, and nowhere else among the programs. */
    releases: at('/opt/rockpool/releases'),

    settings: at('/etc/rockpool'),
    config: at('/etc/rockpool/agent.yaml'),
    clusterCa: at('/etc/rockpool/cluster-ca.crt'),
    cloudCa: at('/etc/rockpool/cloud-ca.crt'),
    launcher: at('/etc/rockpool/launch.sh'),
    guard: at('/etc/rockpool/guard.sh'),
    probe: at('/etc/rockpool/guard.curlrc'),

    /** In memory, so that each boot starts with kubelet on the agent. */
    runtime: at('/run/rockpool'),
    fallback: at('/run/rockpool/fallback.env'),
    discovery: at('/run/rockpool/kubeadm-discovery.conf'),

    unit: (name: string): string => at(`/etc/systemd/system/${name}`),
    enabler: (name: string): string => at(`/etc/systemd/system/multi-user.target.wants/${name}`),
    /** systemd reads drop-ins in the order of their names, and this one must have the last word. */
    dropIn: at(`/etc/systemd/system/${KUBELET_UNIT}.d/zz-rockpool.conf`),
    systemdMark: at('/run/systemd/system'),

    kubeadmKubeconfig: at('/etc/kubernetes/kubelet.conf'),
    kubeadmBootstrap: at('/etc/kubernetes/bootstrap-kubelet.conf'),
    kubeadmCa: at('/etc/kubernetes/pki/ca.crt'),
    kubeadmCertificate: at('/var/lib/kubelet/pki/kubelet-client-current.pem'),
    podLogs: at('/var/log/pods'),
    proc: at('/proc'),
  } as const;
}

export type Layout = ReturnType<typeof layoutUnder>;

/** Whether a path can go in a unit file, a variable and a command line as it is. */
export function isPlainPath(path: string): boolean {
  return /^\/[\w./@+-]+$/.test(path);
}
