// A route agent by itself, as a process in a rig's node. The rig stands in for the cloud and for the LAN layer.
import type { LanPeer } from '../../../edge-agent/network/learned.ts';
import { RouteAgent } from '../../../edge-agent/network/route-agent.ts';
import type { Fabric } from '../../../edge-agent/network/state.ts';
import type { NetworkMap } from '../../../lib/protocol/network/map.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Notifier } from '../../../lib/runtime/tasks.ts';

export type Order = { map: NetworkMap } | { peers: LanPeer[] } | { die: true };

/** A program for the rig calls this, with the fabric that it is to use. */
export async function runRigAgent(
  fabric: (settings: string, map: NetworkMap, signal: AbortSignal) => Promise<Fabric>,
): Promise<void> {
  const [node = '', stateDir = '', repairMs, settings = ''] = process.argv.slice(2);
  const changed = new Notifier();
  let map: NetworkMap | undefined;
  let peers: LanPeer[] = [];
  process.on('message', (order: Order) => {
    if ('die' in order) process.kill(process.pid, 'SIGKILL');
    if ('map' in order) map = order.map;
    if ('peers' in order) peers = order.peers;
    changed.notify();
  });
  const agent = new RouteAgent({
    ...{ node, stateDir, log: createLogger(), changed: [changed], repairMs: Number(repairMs) },
    map: () => map,
    peers: () => peers,
    fabric: (current, until) => fabric(settings, current, until),
  });
  const { signal } = new AbortController();
  agent.changed.subscribe(() => process.send?.(agent.status), signal);
  await agent.run(signal);
}
