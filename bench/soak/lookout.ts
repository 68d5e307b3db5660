// Looks for marks on nodes: every second for those that stay, and in the events for those that pass sooner.
import { z } from 'zod';
import type { KubeClient } from '../../lib/kube/client.ts';
import { NODES } from '../../lib/kube/resources.ts';
import { runTogether, sleep } from '../../lib/runtime/tasks.ts';
import { readDomainEvents } from '../../local/cloud/control.ts';
import type { DevFleet } from '../../local/fleet/dev-fleet.ts';
import { conditionsSchema, isReady } from '../../local/stand-in-kubelet/conditions.ts';
import { nodesOf } from '../fleet/pool.ts';
import type { Standing } from './standing.ts';
import { watchFrom } from './truth.ts';

const LOOK_MS = 1000;
const nodeSchema = z.object({ status: z.object({ conditions: conditionsSchema }) });

export function lookOut(fleet: DevFleet, admin: KubeClient, standing: Standing, signal: AbortSignal): Promise<void> {
  const unready = new Set<string>();
  let eventsSeenTo = Date.now();

  const watchNodes = async (until: AbortSignal): Promise<void> => {
    for await (const { type, object } of watchFrom(admin, { resource: NODES }, '0', until)) {
      if (type === 'BOOKMARK') continue;
      if (isReady(nodeSchema.parse(JSON.parse(object.json.toString())).status.conditions)) unready.delete(object.name);
      else unready.add(object.name);
      if (unready.has(object.name)) standing.see(object.name, 'NotReady', Date.now());
    }
  };

  const readEvents = async (): Promise<void> => {
    const events = (await readDomainEvents(fleet.cloudDir)).filter(({ time }) => Date.parse(time) > eventsSeenTo);
    for (const event of events) {
      eventsSeenTo = Date.parse(event.time);
      if (event.type === 'NodeDead') standing.see(event.detail.node, 'dead', eventsSeenTo);
      if (event.type !== 'PoolDark') continue;
      const members = nodesOf(fleet).filter(({ pool }) => pool === event.detail.pool);
      for (const { name } of members) standing.see(name, 'dark', eventsSeenTo);
    }
  };

  const poll = async (until: AbortSignal): Promise<void> => {
    for (; !until.aborted; await sleep(LOOK_MS, until)) {
      const askedAt = Date.now();
      for (const name of unready) standing.see(name, 'NotReady', askedAt);
      for (const { name, state } of (await fleet.operator.status()).pools.flatMap(({ nodes }) => nodes)) {
        if (state === 'dead' || state === 'dark') standing.see(name, state, askedAt);
      }
      await readEvents();
    }
  };
  return runTogether([watchNodes, poll], signal);
}
