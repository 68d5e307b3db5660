// Puts the network together on a node: its map, its reports, its Node's address and the route agent.
import { rm } from 'node:fs/promises';
import { InputError } from '../../../lib/runtime/errors.ts';
import { type Runnable, runAll, Scope } from '../../../lib/runtime/tasks.ts';
import type { AgentConfig } from '../../host/config.ts';
import { cniDrivers, fabricFor } from '../cni/fabric.ts';
import { loadEndpoint } from '../key.ts';
import { removeNetwork } from '../operations.ts';
import { RouteAgent } from '../route-agent.ts';
import type { NetworkStatus } from '../status.ts';
import { HeldMap } from './held-map.ts';
import { isOn, type Participant, type PoolLink } from './link.ts';
import { mapPath } from './map-path.ts';
import { MapSync } from './map-sync.ts';
import { NodeAddressKeeper, writeNodeAddress } from './node-address.ts';
import { keepReporting, reportOf } from './reports.ts';

/** A dev fleet's nodes share one machine, whose kernel is not theirs to change. */
function sharesMachine({ lan }: AgentConfig): boolean {
  return lan.host.startsWith('127.');
}

async function refuseSharedMachine(): Promise<never> {
  throw new InputError('lan.host is a loopback address, as in a dev fleet, so no link or route is made. Remove it.');
}

export async function joinNetwork(config: AgentConfig, link: PoolLink): Promise<Participant> {
  const { node, stateDir } = config;
  const { membership, peers, asNode, log } = link;
  const [endpoint, held] = [await loadEndpoint(stateDir), await HeldMap.load(stateDir, link)];
  const routes = new RouteAgent({
    ...{ node, stateDir, log },
    map: () => held.map,
    peers: () => peers.live,
    changed: [held.changed, peers.changed],
    fabric: sharesMachine(config) ? refuseSharedMachine : fabricFor(config),
  });
  const status = (): NetworkStatus => ({ ...routes.status, problems: [...held.skipped, ...routes.status.problems] });
  const address = new NodeAddressKeeper({ asNode, node, log }, () => {
    // The API server may have another way to this node, and must not be led to an address that nothing answers.
    const isRefused = sharesMachine(config) || (routes.status.role === 'off' && routes.status.problems.length > 0);
    if (isRefused || !membership.roster.settings.network?.nodeAddresses) return undefined;
    return held.map?.nodes.find((each) => each.node === node)?.address;
  });
  const reports: Runnable = {
    async run(signal) {
      // After a restart the role is about to be known, and one report will do.
      if (held.map) await routes.changed.next(signal, link.timing().report);
      await keepReporting(link, () => reportOf(link, endpoint, status()), signal);
    },
  };
  return {
    get status() {
      return status();
    },
    patchNode: (write, send) => address.patchNode(write, send),
    async run(signal) {
      using scope = new Scope(signal);
      const review = (): void => (isOn(membership) ? address.check() : scope.abort());
      for (const { changed } of [membership, held, routes]) changed.subscribe(review, scope.signal);
      review();
      await runAll([held, new MapSync(held, link), routes, address, reports], scope.signal);
    },
  };
}

/** The map goes last, so that an agent which is stopped half-way starts again from here. */
export async function leaveNetwork(config: AgentConfig, { asNode, log }: PoolLink, signal: AbortSignal): Promise<void> {
  // Each is tried, whatever becomes of the other: one needs the kernel, and the other the API server.
  const outcomes = await Promise.allSettled([
    !sharesMachine(config) && removeNetwork(config.stateDir, cniDrivers(config)),
    writeNodeAddress(asNode, config.node, undefined, signal),
  ]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  await rm(mapPath(config.stateDir), { force: true });
  log.info('left the network');
}
