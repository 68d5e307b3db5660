// When a cluster's maps are drawn again. One invocation at a time does it, so a burst of news costs two passes.

import { batchesOf } from '../../lib/runtime/lists.ts';
import type { InternalEvent } from '../events.ts';
import type { Platform } from '../platform/ports.ts';
import { type Table, updateItem } from '../platform/table.ts';
import { TURNS } from './items.ts';

const CLUSTERS_PER_INVOCATION = 10;

/** Whether the cluster still has a network. */
export type Progress = 'goes on' | 'has ended';

function networkDue(clusters: readonly string[]): InternalEvent[] {
  return batchesOf(clusters, CLUSTERS_PER_INVOCATION).map((batch) => ({
    type: 'NetworkDue',
    detail: { clusters: batch },
  }));
}

/** For the schedule: every cluster that has a network. */
export async function networksDue(table: Table): Promise<InternalEvent[]> {
  return networkDue((await table.query(TURNS)).map(({ key }) => key));
}

/** Call it after the change. From then on the schedule covers the cluster, so the event may be lost. */
export async function redraw({ table, events }: Pick<Platform, 'table' | 'events'>, cluster: string): Promise<void> {
  await updateItem(table, TURNS, cluster, (turn) => (turn ? undefined : { heldUntil: 0, again: false }));
  await events.put(networkDue([cluster]));
}

/** Runs `pass` until nothing has changed meanwhile. If another invocation is at work, that one is told to go on. */
export async function takeTurn(
  { table, now }: Pick<Platform, 'table' | 'now'>,
  cluster: string,
  heldUntil: number,
  pass: () => Promise<Progress>,
): Promise<void> {
  let isOurs = false;
  await updateItem(table, TURNS, cluster, (turn) => {
    isOurs = turn !== undefined && turn.heldUntil <= now();
    if (isOurs) return { heldUntil, again: false };
    return turn && !turn.again ? { ...turn, again: true } : undefined;
  });
  while (isOurs) {
    const outcome = await pass().catch(async (error: unknown) => {
      await updateItem(table, TURNS, cluster, (turn) => turn && { ...turn, heldUntil: 0 });
      throw error;
    });
    await updateItem(table, TURNS, cluster, (turn) => {
      isOurs = turn?.again === true;
      return turn && { heldUntil: isOurs ? heldUntil : 0, again: false };
    });
    // If a pool turns the network on at this very moment, its nodes' reports bring the cluster back.
    if (!isOurs && outcome === 'has ended') await table.delete(TURNS, cluster);
  }
}
