// The fabric for CNIs that use kube-proxy: VXLAN between each node and its gateway, in both directions, because a
// packet that came back by the CNI's own path would die under strict reverse-path filtering.
import { mergeRanges } from '../../../lib/protocol/network/ranges.ts';
import { beaconAddress, GATEWAY_HOP, macAddress, TABLES, VXLAN_LINK, VXLAN_PORT } from '../names.ts';
import type { Fabric, FirewallRule, Route, VxlanLink } from '../state.ts';
import type { Situation } from './situation.ts';

const VXLAN_OVERHEAD = 50;
const link = VXLAN_LINK;

function vxlanLink({ self, others, gateway, isActive, host }: Situation): VxlanLink {
  const neighbours = others.map(({ address }) => ({ address, mac: macAddress(address) }));
  if (gateway && !isActive) neighbours.push({ address: GATEWAY_HOP, mac: macAddress(gateway.address) });
  return {
    mac: macAddress(self.address),
    mtu: host.lanMtu - VXLAN_OVERHEAD,
    peers: others.flatMap(({ address, lan }) => (lan ? { mac: macAddress(address), lan } : [])),
    neighbours,
  };
}

function routes({ map, self, others, candidacy, remote }: Situation): Route[] {
  const { inbound, outbound } = TABLES;
  const source = self.address;
  const gateways = others.filter(({ node }) => map.gateways.some((gateway) => gateway.node === node));
  return [
    ...remote.map((to) => ({ table: outbound, to, link, via: GATEWAY_HOP, source })),
    ...others.map(({ address: via }) => ({ table: outbound, to: `${via}/32`, link, via, source })),
    ...gateways.map(({ address: via }) => ({ table: outbound, to: `${beaconAddress(via)}/32`, link, via, source })),
    ...(candidacy ? others : []).flatMap(({ address: via, pods }) =>
      pods.map((to) => ({ table: inbound, to, link, via })),
    ),
  ];
}

function firewall({ self, others, local }: Situation): FirewallRule[] {
  const snat = { snat: self.address };
  const nodes = mergeRanges(others.map(({ address }) => address));
  const lan = mergeRanges(others.flatMap((other) => other.lan ?? []));
  return [
    // VXLAN proves nothing about its sender, and a gateway may face the internet.
    { chain: 'input', udpPort: VXLAN_PORT, from: lan, action: 'accept' },
    { chain: 'input', udpPort: VXLAN_PORT, action: 'drop' },
    { chain: 'input', in: link, to: [...local, beaconAddress(self.address)], action: 'accept' },
    { chain: 'input', in: link, is: 'established', action: 'accept' },

    // Nearly every packet that a node forwards, for us or not, and its handshake has met the other rules.
    { chain: 'forward', is: 'streaming', action: 'pass' },
    { chain: 'forward', in: link, to: local, action: 'accept' },
    { chain: 'forward', in: link, is: 'established', action: 'accept' },
    { chain: 'forward', out: link, from: local, action: 'accept' },
    { chain: 'forward', out: link, is: 'dnat', action: 'accept' },
    // Or any machine on the LAN could use this node as its way into the other pools.
    { chain: 'forward', out: link, action: 'drop' },

    { chain: 'forward', in: link, action: 'clamp-mss' },
    { chain: 'forward', out: link, action: 'clamp-mss' },
    { chain: 'forward', in: link, to: local, action: 'unmark' },
    { chain: 'output', out: link, is: 'redirect', action: 'drop' },

    // The outer packet would inherit the mark, and be masqueraded. kube-proxy marks only what passes a NAT chain.
    { chain: 'nat', out: link, action: 'unmark' },
    // A neighbour would answer one of our pods by the CNI's path, and not by the way that the question took.
    { chain: 'nat', out: link, from: self.pods, to: nodes, action: snat },
    { chain: 'nat', out: link, from: local, action: 'keep-source' },
    // The host chose its LAN address before kube-proxy chose a remote pod, and that means nothing in another pool.
    { chain: 'nat', out: link, is: 'local', action: snat },
    { chain: 'nat', out: link, to: local, action: 'keep-source' },
    // What is left came from the LAN to a NodePort.
    { chain: 'nat', out: link, action: snat },
  ];
}

/** What the standard bridge plugin leaves undone: routes to the other nodes' pods, and a way out for our own. */
function podNetwork({ self, others, host, local }: Situation): { routes: Route[]; firewall: FirewallRule[] } {
  return {
    routes: others.flatMap(({ pods, lan: via }) =>
      via ? pods.map((to) => ({ table: TABLES.outbound, to, link: host.lanLink, via })) : [],
    ),
    firewall: [
      { chain: 'forward', from: self.pods, action: 'accept' },
      { chain: 'forward', from: local, to: self.pods, action: 'accept' },
      { chain: 'forward', to: self.pods, is: 'established', action: 'accept' },
      { chain: 'nat', from: self.pods, to: local, action: 'pass' },
      { chain: 'nat', from: self.pods, action: 'masquerade' },
    ],
  };
}

/** With `routesPods`, Rockpool also does the CNI's routing inside the pool, and masquerades what leaves the cluster. */
export function vxlanFabric({ routesPods = false } = {}): Fabric {
  return {
    name: routesPods ? 'bridge' : 'vxlan',
    drivers: [],
    plan(situation) {
      const pods = routesPods ? podNetwork(situation) : { routes: [], firewall: [] };
      return {
        vxlan: vxlanLink(situation),
        addresses: [{ link, address: situation.self.address }],
        routes: [...routes(situation), ...pods.routes],
        rules: [],
        firewall: [...firewall(situation), ...pods.firewall],
      };
    },
  };
}
