// What the VXLAN link and the tunnel's link have in common.
import { readFile, writeFile } from 'node:fs/promises';
import { z } from 'zod';
import { readIfPresent } from '../../../lib/runtime/files.ts';
import type { Difference } from '../state.ts';
import { list } from './command.ts';
import { inTurn, linesFor, NO_DIFFERENCE } from './difference.ts';

const linkSchema = z.object({
  ifname: z.string(),
  flags: z.array(z.string()),
  mtu: z.int(),
  address: z.string().optional(),
  linkinfo: z.object({ info_kind: z.string(), info_data: z.record(z.string(), z.unknown()).optional() }).optional(),
});
export type Link = z.infer<typeof linkSchema>;

export async function readLink(name: string, signal?: AbortSignal): Promise<Link | undefined> {
  try {
    return (await list('ip', ['-details', 'link', 'show', 'dev', name], linkSchema, signal))[0];
  } catch (error) {
    if (error instanceof Error && error.message.includes('does not exist')) return undefined;
    throw error;
  }
}

export function deleteLink(link: Link | undefined): Difference {
  return linesFor('ip', link ? [`link delete ${link.ifname}`] : []);
}

function forwardingPath(name: string): string {
  return `/proc/sys/net/ipv4/conf/${name}/forwarding`;
}

export async function isForwarding(name: string): Promise<boolean> {
  return (await readIfPresent(forwardingPath(name)))?.toString().trim() === '1';
}

/** The only sysctl that is written is the link's own, which goes when the link does. */
async function forwarding(name: string, exists: boolean): Promise<Difference> {
  if (exists && (await isForwarding(name))) return NO_DIFFERENCE;
  return {
    changes: [`sysctl net.ipv4.conf.${name}.forwarding=1`],
    async apply() {
      if (!(await isForwarding(name))) await writeFile(forwardingPath(name), '1');
    },
  };
}

/**
 * wireguard-go hands packets to the kernel from one thread, which then does all their forwarding too. Receive packet
 * steering gives that work to any processor, and keeps each flow in order. A host that does not allow it is only slower.
 */
export async function spreadReceiving(name: string): Promise<void> {
  const processors = /^Cpus_allowed:\s*(\S+)/m.exec(await readFile('/proc/self/status', 'utf8'))?.[1] ?? '0';
  await writeFile(`/sys/class/net/${name}/queues/rx-0/rps_cpus`, processors).catch(() => {});
}

/** `found` is undefined for a link that is about to be made. */
export async function setUpLink(name: string, mtu: number, found: Link | undefined): Promise<Difference> {
  const lines = [
    ...(found?.mtu === mtu ? [] : [`link set ${name} mtu ${mtu}`]),
    ...(found?.flags.includes('UP') ? [] : [`link set ${name} up`]),
  ];
  return inTurn(linesFor('ip', lines), await forwarding(name, found !== undefined));
}
