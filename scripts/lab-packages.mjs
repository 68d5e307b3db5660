// What the lab needs beyond npm's packages, and where it is kept.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const KUBERNETES_VERSION = '1.34.3';
const OLDER_KUBELET_VERSION = '1.33.4';

const CONDA_PACKAGES = [
  ...['server', 'node', 'client'].map((part) => `kubernetes-${part}=${KUBERNETES_VERSION}`),
  'etcd',
  'coredns',
];

const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'rockpool');
export const CONDA_PREFIX = join(cache, `lab-${KUBERNETES_VERSION}-${process.arch}`);
/** A conda environment cannot be moved into place, so this file says that it is whole. */
const markOf = (prefix) => join(prefix, '.installed');
/** Beside the rest, for nodes that are upgraded. */
const OLDER_PREFIX = join(CONDA_PREFIX, 'older');

export const CONDA_ENVIRONMENTS = [
  { prefix: CONDA_PREFIX, packages: CONDA_PACKAGES },
  { prefix: OLDER_PREFIX, packages: [`kubernetes-node=${OLDER_KUBELET_VERSION}`] },
].map((environment) => ({ ...environment, mark: markOf(environment.prefix) }));

/** Of the one that is installed last, inside the other. */
export const CONDA_MARK = markOf(OLDER_PREFIX);

/** Root's tools are not on every PATH. */
export const PATH = [process.env.PATH, '/usr/sbin', '/sbin'].filter(Boolean).join(delimiter);

/** Each Debian package, with a program or file that shows it to be there. */
const DEBIAN_PACKAGES = {
  'busybox-static': '/usr/share/doc/busybox-static',
  conntrack: 'conntrack',
  containerd: 'containerd',
  'containernetworking-plugins': '/usr/lib/cni/bridge',
  curl: 'curl',
  ethtool: 'ethtool',
  iperf3: 'iperf3',
  iproute2: 'tc',
  iptables: 'iptables',
  'iputils-ping': '/usr/share/doc/iputils-ping',
  nftables: 'nft',
  'openvswitch-switch': 'ovs-vsctl',
  'ovn-central': 'ovn-northd',
  'ovn-host': 'ovn-controller',
  runc: 'runc',
  systemd: '/lib/systemd/systemd',
  tcpdump: 'tcpdump',
  'util-linux': 'setpriv',
  'wireguard-go': 'wireguard-go',
  'wireguard-tools': 'wg',
};

export function isPresent(name) {
  return name.startsWith('/') ? existsSync(name) : PATH.split(delimiter).some((bin) => existsSync(join(bin, name)));
}

export function missingDebianPackages() {
  return Object.keys(DEBIAN_PACKAGES).filter((name) => !isPresent(DEBIAN_PACKAGES[name]));
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}

export function requireRootOnLinux() {
  if (process.platform !== 'linux') {
    fail(`The lab needs Linux's namespaces, and this is ${process.platform}. Use a virtual machine, or "npm test".`);
  }
  if (process.getuid() !== 0) {
    fail('The lab needs root, to make namespaces and run containers. Run it with sudo, or run "npm test" instead.');
  }
}
