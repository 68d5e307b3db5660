// The configuration on a node's disk: containerd's, the CNI's, kubelet's and the agent's.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { AgentConfigFile } from '../../../edge-agent/host/config.ts';
import type { KubeConnection } from '../../../lib/kube/client.ts';
import type { Credential } from '../../../lib/pki/certificates.ts';
import { POOL_LABEL } from '../../../lib/protocol/names.ts';
import { writeAtomically } from '../../../lib/runtime/files.ts';
import { writeKubeconfig } from '../../../local/cluster/kubeconfig.ts';
import { IMAGES } from './images.ts';
import { REGISTRY } from './registry.ts';

export const AGENT_ADDRESS = '169.254.20.1';
/** As in deploy/coredns.yaml. */
export const DNS_ADDRESS = '169.254.20.10';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** As the node sees them. */
export const FILES = {
  agent: '/var/lib/lab/agent.json',
  cloudCa: '/var/lib/lab/cloud-ca.crt',
  clusterCa: '/var/lib/lab/cluster-ca.crt',
  cert: '/var/lib/lab/node.crt',
  key: '/var/lib/lab/node.key',
  cni: '/var/lib/lab/cni/10-lab.conflist',
  containerd: '/var/lib/lab/containerd.toml',
  kubelet: '/var/lib/lab/kubelet.json',
  kubeletDefaults: '/var/lib/lab/kubelet.env',
  manifests: '/var/lib/lab/manifests',
  resolvConf: '/var/lib/lab/resolv.conf',
  images: '/var/lib/lab/images.tar',
  directKubeconfig: '/var/lib/lab/direct.kubeconfig',
  agentKubeconfig: '/var/lib/rockpool/kubelet.kubeconfig',
} as const;

export interface NodeSettings {
  readonly name: string;
  readonly pool: string;
  /** Unique in the lab. */
  readonly number: number;
  /** The cluster's, a /16. The node's pods are in the /24 of it that has the node's number. */
  readonly podRange: string;
  readonly disk: string;
  readonly graceSeconds: number;
  readonly apiServer: Pick<KubeConnection, 'server' | 'ca'>;
  readonly credential: Credential;
  readonly cloud: { readonly url: string; readonly ca: string; readonly joinToken: string };
}

/** Where the enclosure sees one of the node's files. */
export function onDisk({ disk }: NodeSettings, path: string): string {
  return join(disk, path.replace('/var/lib/', ''));
}

function podAddress({ podRange, number }: NodeSettings, host: number): string {
  return podRange.replace('0.0/16', `${number}.${host}`);
}

export function podRangeOf(node: NodeSettings): string {
  return `${podAddress(node, 0)}/24`;
}

// Lowering a process's OOM score takes a capability that root in a sandbox may lack.
const CONTAINERD = `version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${IMAGES.pause}"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."${REGISTRY.name}"]
  endpoint = ["${REGISTRY.url}"]
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "${join(FILES.cni, '..')}"
`;

export function kubeletConfig({ graceSeconds }: Pick<NodeSettings, 'graceSeconds'>): object {
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
    cgroupDriver: 'cgroupfs',
    authentication: { x509: { clientCAFile: FILES.clusterCa } },
    clusterDomain: 'cluster.local',
    clusterDNS: [DNS_ADDRESS],
    resolvConf: FILES.resolvConf,
    // kubelet's defaults, in proportion to the grace period.
    nodeLeaseDurationSeconds: Math.round(graceSeconds * 0.8),
    nodeStatusUpdateFrequency: `${graceSeconds / 5}s`,
    nodeStatusReportFrequency: '5m',
    // The rest keeps kubelet from changing, or minding, the machine that it shares.
    protectKernelDefaults: true,
    oomScoreAdj: 0,
    failSwapOn: false,
    volumePluginDir: '/var/lib/kubelet/volume-plugins',
    evictionHard: { 'memory.available': '100Mi' },
    imageGCHighThresholdPercent: 100,
  };
}

export function kubeletFlags({ pool }: NodeSettings, through: 'agent' | 'direct'): string[] {
  // Kubernetes stops evicting when most of one zone is down, so each pool is a zone. The cloud labels a node that has
  // enrolled; one with no agent labels itself, to get the same DNS.
  const labels = [`${ZONE_LABEL}=${pool}`, ...(through === 'direct' ? [`${POOL_LABEL}=${pool}`] : [])];
  const kubeconfig = through === 'agent' ? FILES.agentKubeconfig : FILES.directKubeconfig;
  return [`--config=${FILES.kubelet}`, `--kubeconfig=${kubeconfig}`, `--node-labels=${labels.join(',')}`, '--v=2'];
}

function agentConfig({ name, apiServer, cloud }: NodeSettings): AgentConfigFile {
  return {
    node: name,
    apiServer: { url: apiServer.server, caFile: FILES.clusterCa, certFile: FILES.cert, keyFile: FILES.key },
    cloud: { url: cloud.url, caFile: FILES.cloudCa, joinToken: cloud.joinToken },
    listen: { podAddress: AGENT_ADDRESS, extraAddresses: [DNS_ADDRESS] },
    staticPods: { folder: FILES.manifests },
    network: { cniConfigDir: join(FILES.cni, '..') },
  };
}

export async function writeNodeFiles(node: NodeSettings, resolver: string): Promise<void> {
  const contents = {
    [FILES.agent]: JSON.stringify(agentConfig(node)),
    [FILES.cloudCa]: node.cloud.ca,
    [FILES.clusterCa]: node.apiServer.ca ?? '',
    [FILES.cert]: node.credential.cert,
    [FILES.key]: node.credential.key,
    [FILES.containerd]: CONTAINERD,
    [FILES.kubelet]: JSON.stringify({ ...kubeletConfig(node), staticPodPath: FILES.manifests }),
    [FILES.resolvConf]: `nameserver ${resolver}\n`,
  };
  for (const [path, content] of Object.entries(contents)) await writeAtomically(onDisk(node, path), content, 0o644);
  await mkdir(onDisk(node, FILES.manifests));
  await writeKubeconfig(onDisk(node, FILES.directKubeconfig), { ...node.apiServer, ...node.credential });
}

const ADDRESSES_PER_BOOT = 30;

/** Each of eight boots in a row gives its pods addresses that none of the others did. */
export function writeCniConfig(node: NodeSettings, boot: number): Promise<void> {
  const first = 10 + (boot % 8) * ADDRESSES_PER_BOOT;
  const [rangeStart, rangeEnd] = [first, first + ADDRESSES_PER_BOOT - 1].map((host) => podAddress(node, host));
  const ipam = {
    type: 'host-local',
    dataDir: '/run/cni',
    ranges: [[{ subnet: podRangeOf(node), rangeStart, rangeEnd }]],
  };
  const plugins = [{ type: 'bridge', bridge: 'cni0', isDefaultGateway: true, hairpinMode: true, ipam }];
  return writeAtomically(onDisk(node, FILES.cni), JSON.stringify({ cniVersion: '1.0.0', name: 'lab', plugins }));
}
