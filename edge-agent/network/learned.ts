// What a node has learned, on disk, so that a restarted agent plans just what the kernel already has.
import { join } from 'node:path';
import { z } from 'zod';
import type { NetworkMap } from '../../lib/protocol/network/map.ts';
import { addressSchema } from '../../lib/protocol/network/ranges.ts';
import { readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';
import { claimsSchema } from './gateway/claims.ts';
import { readInterfaces } from './kernel/routing.ts';
import type { TunnelReading } from './kernel/wireguard.ts';
import { beaconAddress } from './names.ts';

export const learnedSchema = z.object({
  format: z.literal(1),
  lan: z.record(z.string(), addressSchema),
  gateway: z.string().optional(),
  claims: claimsSchema.optional(),
  endpoints: z.record(z.string(), z.string().regex(/^[\da-f.:[\]]+$/)),
});
export type Learned = Omit<z.infer<typeof learnedSchema>, 'format'>;

const pathIn = (stateDir: string): string => join(stateDir, 'network', 'learned.json');

export async function readLearned(stateDir: string): Promise<Learned> {
  try {
    return learnedSchema.parse(JSON.parse(String(await readIfPresent(pathIn(stateDir)))));
  } catch {
    // Missing or damaged. All of it can be learned again.
    return { lan: {}, endpoints: {} };
  }
}

/** Whether this node is active is the kernel's to say: it is after the agent's restart, and is not after a reboot. */
export async function recallLearned(stateDir: string, node: string, map: NetworkMap): Promise<Learned> {
  const [learned, interfaces] = await Promise.all([readLearned(stateDir), readInterfaces()]);
  const beacon = map.gateways.filter((each) => each.node === node).map(({ address }) => beaconAddress(address));
  const isActive = interfaces.some(({ addr_info }) => addr_info.some(({ local }) => beacon.includes(local)));
  const other = learned.gateway === node ? undefined : learned.gateway;
  return { ...learned, gateway: isActive ? node : other };
}

export function writeLearned(stateDir: string, learned: Learned): Promise<void> {
  return writeAtomically(pathIn(stateDir), JSON.stringify({ format: 1, ...learned }));
}

/** By key, where each peer that dials in was last heard from. */
export function endpointsOfCallers({ peers }: TunnelReading): Learned['endpoints'] {
  const callers = peers.filter(({ keepaliveSeconds }) => keepaliveSeconds === 0);
  return Object.fromEntries(callers.flatMap(({ key, endpoint }) => (endpoint ? [[key, endpoint]] : [])).sort());
}

export interface LanPeer {
  readonly node: string;
  readonly address: string;
}

/** A node whose agent has stopped still forwards, so its address is kept until another node turns up with it. */
export function withLivePeers(lan: Learned['lan'], live: readonly LanPeer[], map: NetworkMap): Learned['lan'] {
  const found = live.flatMap(({ node, address }) => {
    const { data } = addressSchema.safeParse(address.replace(/^::ffff:/, ''));
    return data ? [[node, data] as const] : [];
  });
  const kept = Object.entries(lan).filter(([, address]) => !found.some(([, taken]) => taken === address));
  const members = new Set(map.nodes.map(({ node }) => node));
  return Object.fromEntries([...kept, ...found].filter(([node]) => members.has(node)).sort());
}
