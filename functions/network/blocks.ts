// Overlay addresses. Each pool has a block that is its own in the whole fleet, so any two clusters can be connected.
import { z } from 'zod';
import { DEFAULT_OVERLAY_RANGE } from '../../lib/operator/network.ts';
import type { MapNode } from '../../lib/protocol/network/map.ts';
import { type Cidr, isWithin, numberToAddress, spanOf } from '../../lib/protocol/network/ranges.ts';
import { pack, unpack } from '../../lib/protocol/versions/packing.ts';
import { type Table, updateItem } from '../platform/table.ts';
import { BLOCKS, FLEET_KEY, OVERLAY } from './items.ts';

/** Room for the largest pool. */
const BLOCK_PREFIX = 25;
export const BLOCK_SIZE = 2 ** (32 - BLOCK_PREFIX);

export const ledgerSchema = z.array(z.object({ cluster: z.string(), pool: z.string(), block: z.string() }));
type Ledger = z.infer<typeof ledgerSchema>;

export async function readOverlayRange(table: Table): Promise<Cidr> {
  return (await table.get(OVERLAY, FLEET_KEY))?.value.range ?? DEFAULT_OVERLAY_RANGE;
}

function ledgerIn(packed: Uint8Array | undefined): Ledger {
  return packed ? unpack(packed, ledgerSchema, 16 * 1024 * 1024) : [];
}

export async function countBlocks(table: Table): Promise<number> {
  return ledgerIn((await table.get(BLOCKS, FLEET_KEY))?.value).length;
}

function* freeBlocks(overlay: Cidr, ledger: Ledger): Generator<Cidr, undefined> {
  const taken = new Set(ledger.map(({ block }) => block));
  const [start, end] = spanOf(overlay);
  for (let at = start; at < end; at += BLOCK_SIZE) {
    const block = `${numberToAddress(at)}/${BLOCK_PREFIX}`;
    if (!taken.has(block)) yield block;
  }
}

/** Gives a block to each of these pools, while there are any, and takes back those of the cluster's other pools. */
export async function allotBlocks(
  table: Table,
  overlay: Cidr,
  cluster: string,
  pools: readonly string[],
): Promise<Map<string, Cidr>> {
  const wanted = new Set(pools);
  const item = await updateItem(table, BLOCKS, FLEET_KEY, (packed) => {
    const before = ledgerIn(packed);
    const kept = before.filter(
      (entry) => entry.cluster !== cluster || (wanted.has(entry.pool) && isWithin(entry.block, [overlay])),
    );
    const served = new Set(kept.filter((entry) => entry.cluster === cluster).map(({ pool }) => pool));
    const free = freeBlocks(overlay, kept);
    const added = pools.flatMap((pool) => {
      const block = served.has(pool) ? undefined : free.next().value;
      return block ? [{ cluster, pool, block }] : [];
    });
    return added.length > 0 || kept.length < before.length ? pack([...kept, ...added]) : undefined;
  });
  const own = ledgerIn(item?.value).filter((entry) => entry.cluster === cluster);
  return new Map(own.map(({ pool, block }) => [pool, block]));
}

/** A name keeps its address for as long as it stays in the pool, whichever device has it. */
export function addressNodes(
  block: Cidr,
  nodes: readonly string[],
  before: readonly MapNode[],
): Pick<MapNode, 'node' | 'address'>[] {
  const held = new Map(before.map(({ node, address }) => [node, address]));
  const hosts = Array.from({ length: BLOCK_SIZE - 2 }, (_, index) => numberToAddress(spanOf(block)[0] + index + 1));
  const used = new Set(held.values());
  const leaving = before.filter(({ node }) => !nodes.includes(node)).map(({ address }) => address);
  // An address that is being given up goes last, as other nodes may still lead to its old owner.
  const free = [...hosts.filter((host) => !used.has(host)), ...leaving.filter((host) => hosts.includes(host))];
  return nodes.flatMap((node) => {
    const address = hosts.find((host) => host === held.get(node)) ?? free.shift();
    return address ? [{ node, address }] : [];
  });
}
