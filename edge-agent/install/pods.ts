// Finds what does and does not use the agent's addresses. It reads /proc, so it needs no API server or runtime's tool.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { namesIn } from './files.ts';
import type { Layout } from './layout.ts';

export interface DependentPod {
  readonly namespace: string;
  readonly name: string;
  readonly uses: ('API' | 'DNS')[];
}

/** They serve the whole node, and stay with the server that they started with. */
const NODE_SERVICES = ['kube-proxy', 'coredns'];

interface Process {
  readonly pid: string;
  /** Empty once it has ended, which it may at any moment. */
  read(file: string): Promise<string>;
}

async function processesOn({ proc }: Layout): Promise<Process[]> {
  const pids = ((await namesIn(proc)) ?? []).filter((name) => /^\d+$/.test(name));
  return pids.map((pid) => ({ pid, read: (file) => readFile(join(proc, pid, file), 'utf8').catch(() => '') }));
}

/** Undefined for a process that is in no pod. */
async function apiServerOf({ read }: Process): Promise<string | undefined> {
  return /(?:^|\0)KUBERNETES_SERVICE_HOST=([^\0]*)/.exec(await read('environ'))?.[1];
}

/** The pids of the node's kube-proxy and CoreDNS, where those were not told of the agent at `podAddress`. */
export async function findBypassingServices(layout: Layout, podAddress: string): Promise<string[]> {
  const pids: string[] = [];
  for (const each of await processesOn(layout)) {
    const server = NODE_SERVICES.includes((await each.read('comm')).trim()) && (await apiServerOf(each));
    if (server && server !== podAddress) pids.push(each.pid);
  }
  return pids;
}

export async function findDependentPods(layout: Layout, addresses: readonly string[]): Promise<DependentPod[]> {
  // kubelet names a pod's log folder NAMESPACE_NAME_UID, and has the uid in its cgroup.
  const known = ((await namesIn(layout.podLogs)) ?? []).sort().map((folder) => {
    const [namespace = '', name = '', uid = ''] = folder.split('_');
    return { namespace, name, uid, uses: new Set<'API' | 'DNS'>() };
  });
  for (const each of await processesOn(layout)) {
    const cgroup = (await each.read('cgroup')).replaceAll('_', '-');
    const pod = known.find(({ uid }) => uid && cgroup.includes(`pod${uid}`));
    if (!pod) continue;
    const server = (await apiServerOf(each)) ?? '';
    const resolver = /^nameserver\s+(\S+)/m.exec(await each.read('root/etc/resolv.conf'))?.[1] ?? '';
    if (addresses.includes(server)) pod.uses.add('API');
    if (addresses.includes(resolver)) pod.uses.add('DNS');
  }
  return known.flatMap(({ namespace, name, uses }) =>
    uses.size > 0 ? { namespace, name, uses: [...uses].sort() } : [],
  );
}
