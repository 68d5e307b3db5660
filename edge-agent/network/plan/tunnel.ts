// A gateway's part of the plan. A standby has all of it too, so that taking over is one rule and one address.
import { poolId } from '../../../lib/protocol/network/map.ts';
import { type Cidr, mergeRanges, subtractRanges } from '../../../lib/protocol/network/ranges.ts';
import { beaconAddress, priorityOf, TABLES, TUNNEL_LINK, tunnelAddress } from '../names.ts';
import { type DesiredState, type FirewallRule, NOTHING, type TunnelPeer } from '../state.ts';
import type { Situation } from './situation.ts';

export const WIREGUARD_OVERHEAD = 80;
/** Less than the 30 s after which many NATs forget an idle flow. */
const KEEPALIVE_SECONDS = 25;
const TUNNEL_ADDRESSES = '241.0.0.0/8';
const link = TUNNEL_LINK;

function peersOf({ map, known, candidacy, spared }: Situation): TunnelPeer[] {
  const carried = new Map<string, Cidr[]>();
  for (const pool of map.remotes) {
    const carrier = pool.via ?? poolId(pool);
    const ranges = carried.get(carrier) ?? [];
    ranges.push(...pool.ranges);
    carried.set(carrier, ranges);
  }
  const holes = mergeRanges(spared);
  // WireGuard gives a key one entry and a range one peer. A map that repeats either must not make them flap.
  const taken = new Set<string | undefined>([candidacy?.key]);
  const isNew = (item: string): boolean => !taken.has(item) && Boolean(taken.add(item));
  return map.remotes.flatMap((pool) => {
    const gateways = pool.gateways.filter(({ key }) => isNew(key));
    const active = gateways.find(({ key }) => key === known.remoteGateways[poolId(pool)]) ?? gateways[0];
    return gateways.map((gateway) => {
      const { key, address, publicAddress, port } = gateway;
      const behind = gateway === active ? subtractRanges(carried.get(poolId(pool)) ?? [], holes) : [];
      const ranges = [...behind, `${tunnelAddress(address)}/32`].filter(isNew);
      return publicAddress
        ? { key, ranges, endpoint: `${publicAddress}:${port}`, keepaliveSeconds: KEEPALIVE_SECONDS }
        : { key, ranges, lastSeenAt: known.endpoints[key], keepaliveSeconds: 0 };
    });
  });
}

function firewall({ self, local }: Situation, port: number): FirewallRule[] {
  const own = tunnelAddress(self.address);
  const snat = { snat: self.address };
  return [
    { chain: 'input', udpPort: port, action: 'accept' },
    { chain: 'input', in: link, to: [...local, own], action: 'accept' },
    { chain: 'input', in: link, is: 'established', action: 'accept' },
    { chain: 'input', in: link, is: 'dnat', action: 'accept' },
    { chain: 'input', in: link, action: 'drop' },
    // Only the tunnel proves who sent a packet, and gateways believe what arrives at this address.
    { chain: 'input', to: [own], action: 'drop' },

    { chain: 'forward', in: link, to: local, action: 'accept' },
    { chain: 'forward', in: link, out: link, action: 'accept' },
    { chain: 'forward', in: link, is: 'dnat', action: 'accept' },
    { chain: 'forward', in: link, is: 'established', action: 'accept' },
    // WireGuard checks only where a packet is from. Other pools have no business on this LAN.
    { chain: 'forward', in: link, action: 'drop' },
    { chain: 'forward', out: link, from: local, action: 'accept' },
    { chain: 'forward', out: link, is: 'dnat', action: 'accept' },
    { chain: 'forward', out: link, action: 'drop' },

    { chain: 'forward', in: link, action: 'clamp-mss' },
    { chain: 'forward', out: link, action: 'clamp-mss' },
    { chain: 'forward', in: link, to: local, action: 'unmark' },
    { chain: 'output', out: link, is: 'redirect', action: 'drop' },

    { chain: 'nat', out: link, from: [...local, own], action: 'keep-source' },
    // The answer has to come back through this node, which alone can undo the translation.
    { chain: 'nat', out: link, is: 'dnat', action: snat },
    { chain: 'nat', out: link, is: 'local', action: snat },
    { chain: 'nat', out: link, action: 'keep-source' },
  ];
}

export function planTunnel(situation: Situation): DesiredState {
  const { map, host, self, candidacy, isActive, remote } = situation;
  if (!candidacy) return NOTHING;
  const { inbound, tunnel, outbound } = TABLES;
  const [own, beacon] = [tunnelAddress(self.address), beaconAddress(self.address)];
  return {
    tunnel: {
      port: candidacy.port,
      mtu: Math.min(host.uplinkMtu, map.mtu ?? host.uplinkMtu) - WIREGUARD_OVERHEAD,
      peers: peersOf(situation),
    },
    addresses: [{ link, address: own }, ...(isActive ? [{ link: 'lo', address: beacon }] : [])],
    routes: [
      ...remote.map((to) => ({ table: tunnel, to, link, source: self.address })),
      { table: outbound, to: TUNNEL_ADDRESSES, link, source: own },
      // A standby must not send its neighbours' probes on to the modem.
      { table: outbound, to: `${beacon}/32` },
    ],
    rules: [
      { priority: priorityOf(inbound), table: inbound, from: link },
      ...(isActive ? [{ priority: priorityOf(tunnel), table: tunnel }] : []),
    ],
    firewall: firewall(situation, candidacy.port),
  };
}
