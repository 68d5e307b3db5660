// What a machine has once kubelet's and kubeadm's packages are installed, and what a cluster has after `kubeadm init`.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { addCluster } from '../../../lib/operator/onboarding/add-cluster.ts';
import { writeAtomically } from '../../../lib/runtime/files.ts';
import { writeKubeconfig } from '../../../local/cluster/kubeconfig.ts';
import { SERVICE_RANGE } from '../../../local/cluster/pki.ts';
import { run } from '../../../local/lab/commands.ts';
import { CLOUD_ADDRESS } from '../../../local/lab/network.ts';
import { CLUSTER_NAME, type Cloud } from './cloud.ts';
import { atConsole } from './console.ts';
import { enclosure } from './enclosure.ts';
import type { LabNode } from './node.ts';
import { FILES, kubeletConfig, type NodeSettings, onDisk, ZONE_LABEL } from './node-files.ts';
import { writeUnits } from './systemd.ts';

/** As the cluster's configuration gives it to kubelet. Nothing listens there. */
export const CLUSTER_DNS = '10.96.0.10';
/** A lab node has swap, no kernel configuration to read, and a runtime that systemd does not know of. */
export const KUBEADM_FLAGS = ['--ignore-preflight-errors=all'] as const;

export async function writeKubeletUnits(node: NodeSettings): Promise<void> {
  const flags = '$KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS';
  const kubelet = join(enclosure.bin, 'kubelet');
  await writeUnits(node.disk, {
    'multi-user.target.d/kubelet.conf': '[Unit]\nWants=kubelet.service\n',
    'kubelet.service': `[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=${kubelet}\nRestart=always\nRestartSec=10\n`,
    'kubelet.service.d/10-kubeadm.conf': `[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-${FILES.kubeletDefaults}
ExecStart=
ExecStart=${kubelet} ${flags}
`,
  });
  const extra = `KUBELET_EXTRA_ARGS="--node-labels=${ZONE_LABEL}=${node.pool} --v=2"\n`;
  await writeAtomically(onDisk(node, FILES.kubeletDefaults), extra, 0o644);
}

const ADMIN_KUBECONFIG = join(enclosure.scratch, 'kubeadm.kubeconfig');

function kubeadm(...args: string[]): Promise<string> {
  return run([join(enclosure.bin, 'kubeadm'), ...args, `--kubeconfig=${ADMIN_KUBECONFIG}`]);
}

/** Has kubeadm itself give the cluster the ConfigMaps and rights that `kubeadm join` needs, and lets the cloud use it. */
export async function initKubeadm({ plane, operator }: Cloud, graceSeconds: number): Promise<void> {
  const config = join(enclosure.scratch, 'kubeadm.yaml');
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const documents = [
    {
      ...{ apiVersion, kind: 'InitConfiguration' },
      localAPIEndpoint: { advertiseAddress: CLOUD_ADDRESS },
      nodeRegistration: { name: 'control-plane', criSocket: 'unix:///run/containerd/containerd.sock' },
    },
    {
      apiVersion,
      kind: 'ClusterConfiguration',
      kubernetesVersion: 'v1.34.3',
      networking: { serviceSubnet: SERVICE_RANGE },
    },
    { ...kubeletConfig({ graceSeconds }), clusterDNS: [CLUSTER_DNS] },
  ];
  await writeKubeconfig(ADMIN_KUBECONFIG, plane.admin);
  await writeAtomically(config, documents.map((document) => JSON.stringify(document)).join('\n---\n'));
  await kubeadm('init', 'phase', 'bootstrap-token', `--config=${config}`);
  await kubeadm('init', 'phase', 'upload-config', 'all', `--config=${config}`);
  await addCluster(operator, plane.admin, { name: CLUSTER_NAME, graceSeconds, enable: ['kubeadm'] });
}

/** Puts a blank node in the cluster as its operator did before there was Rockpool. */
export async function joinByHand({ plane }: Cloud, node: LabNode): Promise<void> {
  const token = (await kubeadm('token', 'create')).trim();
  const discovery = join(enclosure.scratch, 'discovery.kubeconfig');
  await writeKubeconfig(discovery, { server: plane.admin.server, ca: plane.admin.ca, token });
  await node.pipe(await readFile(discovery, 'utf8'), 'sh', '-c', 'cat > /run/discovery');
  await atConsole(node, ['kubeadm', 'join', '--discovery-file=/run/discovery', ...KUBEADM_FLAGS]);
}
