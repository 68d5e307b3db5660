// The whole desired state of a node's network, and what a driver does with it.
import type { Cidr } from '../../lib/protocol/network/ranges.ts';
import type { Situation } from './plan/situation.ts';

export interface VxlanLink {
  readonly mac: string;
  readonly mtu: number;
  /** The LAN address behind each MAC address. */
  readonly peers: readonly { readonly mac: string; readonly lan: string }[];
  readonly neighbours: readonly { readonly address: string; readonly mac: string }[];
}

export interface TunnelPeer {
  readonly key: string;
  /** `address:port`, for a peer that can be dialled. */
  readonly endpoint?: string;
  /** Where a peer behind NAT was last heard from, for a tunnel that has forgotten. */
  readonly lastSeenAt?: string;
  /** 0 for none. */
  readonly keepaliveSeconds: number;
  readonly ranges: readonly Cidr[];
}

export interface Tunnel {
  readonly port: number;
  readonly mtu: number;
  readonly peers: readonly TunnelPeer[];
}

/** A /32, on one of our links or on `lo`. */
export interface Address {
  readonly link: string;
  readonly address: string;
}

export interface Route {
  readonly table: number;
  readonly to: Cidr;
  /** Without one, packets are dropped. */
  readonly link?: string;
  /** Taken to be on the link, whatever addresses the link has. */
  readonly via?: string;
  /** For the host's own packets. */
  readonly source?: string;
}

export interface RoutingRule {
  readonly priority: number;
  readonly table: number;
  /** Only packets that came in by this link. */
  readonly from?: string;
}

/** In each chain the first rule that matches decides, unless it only alters the packet. An empty list matches nothing. */
export interface FirewallRule {
  /** `nat` sees the first packet of each connection as it goes out. */
  readonly chain: 'input' | 'forward' | 'output' | 'nat';
  /** Not in `output` or `nat`. */
  readonly in?: string;
  readonly out?: string;
  readonly from?: readonly Cidr[];
  readonly to?: readonly Cidr[];
  readonly udpPort?: number;
  /**
   * `dnat`: kube-proxy has translated its destination. `local`: it has one of the host's addresses as its source.
   * `streaming`: it is of a TCP connection, and past the handshake.
   */
  readonly is?: 'dnat' | 'established' | 'streaming' | 'local' | 'redirect';
  /**
   * `accept` also opens the host's own firewall, and `pass` leaves the packet to it. `keep-source` overrules any
   * masquerade. `unmark` withdraws kube-proxy's request for one.
   */
  readonly action:
    | 'accept'
    | 'pass'
    | 'drop'
    | 'clamp-mss'
    | 'unmark'
    | 'keep-source'
    | 'masquerade'
    | { snat: string };
}

export interface DesiredState {
  readonly vxlan?: VxlanLink;
  readonly tunnel?: Tunnel;
  readonly addresses: readonly Address[];
  readonly routes: readonly Route[];
  readonly rules: readonly RoutingRule[];
  readonly firewall: readonly FirewallRule[];
  /** What it was planned from. A CNI's own drivers, such as OVN's, derive their rows from it. */
  readonly situation?: Situation;
}

/** Applying this removes all that was added. */
export const NOTHING: DesiredState = { addresses: [], routes: [], rules: [], firewall: [] };

export interface Difference {
  /** A line for each change, for people. Empty when there is nothing to do. */
  readonly changes: readonly string[];
  apply(): Promise<void>;
}

export interface Driver {
  readonly name: string;
  /** What it looks at, as JSON. While that stays the same, it is run only to repair. */
  concern(desired: DesiredState): unknown;
  /** Reads the real state back, and changes nothing. */
  compare(desired: DesiredState, signal: AbortSignal): Promise<Difference>;
}

/** How packets cross the pool between a node and its gateway, which depends on the CNI. */
export interface Fabric {
  readonly name: string;
  /** Pure. It is added to the plan for the tunnel. `plan/vxlan.ts` shows what it has to provide. */
  plan(situation: Situation): Omit<DesiredState, 'tunnel' | 'situation'>;
  /** They run after the kernel's. */
  readonly drivers: readonly Driver[];
}
