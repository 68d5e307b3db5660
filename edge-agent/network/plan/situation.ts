// Works out, from the map and from what this node has learned, the facts that every part of the plan needs.
import { type Gateway, type MapNode, type NetworkMap, poolId } from '../../../lib/protocol/network/map.ts';
import { type Cidr, mergeRanges, subtractRanges } from '../../../lib/protocol/network/ranges.ts';
import { lookUp } from '../../../lib/runtime/records.ts';
import { RESERVED_RANGE } from '../names.ts';

export interface HostFacts {
  /** The link of the default route. */
  readonly uplinkMtu: number;
  /** The link on which the pool's other nodes are. */
  readonly lanLink: string;
  readonly lanMtu: number;
  /** The subnets of those two links. */
  readonly lanRanges: readonly Cidr[];
}

/** What a node has learned without the cloud. */
export interface Knowledge {
  /** By node name: where each of the pool's other nodes was last found. */
  readonly lan: Readonly<Record<string, string>>;
  /** The name of the pool's active gateway. */
  readonly gateway: string | undefined;
  /** By `poolId`: the key of the gateway that has said that it is active. For other pools the first is assumed. */
  readonly remoteGateways: Readonly<Record<string, string>>;
  /** By key: `address:port` from which a gateway behind NAT was last heard. */
  readonly endpoints: Readonly<Record<string, string>>;
}

export interface Neighbour extends MapNode {
  /** Unknown until the node has been found once. */
  readonly lan: string | undefined;
}

export interface Situation {
  readonly map: NetworkMap;
  readonly host: HostFacts;
  readonly known: Knowledge;
  readonly self: MapNode;
  /** The pool's other nodes. */
  readonly others: readonly Neighbour[];
  /** This node's entry among the gateways, if it is one, active or standing by. */
  readonly candidacy: Gateway | undefined;
  /** The active gateway, which may be this node. */
  readonly gateway: MapNode | undefined;
  readonly isActive: boolean;
  /** The pool's pods and overlay addresses, merged. */
  readonly local: readonly Cidr[];
  /** All that is reached through the gateway, merged. It never includes `local`, the LAN or a tunnel's far end. */
  readonly remote: readonly Cidr[];
  /** What a remote range must not divert. */
  readonly spared: readonly Cidr[];
}

const NEVER_ROUTED = ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/4', RESERVED_RANGE];

export function rangesOfNode({ address, pods }: MapNode): Cidr[] {
  return mergeRanges([address, ...pods]);
}

/** Undefined for a node that is not in the map. */
export function situationOf(node: string, map: NetworkMap, known: Knowledge, host: HostFacts): Situation | undefined {
  const self = map.nodes.find((each) => each.node === node);
  if (!self) return undefined;
  const local = mergeRanges(map.nodes.flatMap(rangesOfNode));
  const others = map.nodes
    .filter((each) => each !== self)
    .map((each) => ({ ...each, lan: lookUp(known.lan, each.node) }));
  const farEnds = map.remotes.flatMap(({ gateways }) => gateways.flatMap(({ publicAddress }) => publicAddress ?? []));
  const spared = [...local, ...host.lanRanges, ...others.flatMap(({ lan }) => lan ?? []), ...farEnds, ...NEVER_ROUTED];
  const direct = new Set(map.remotes.filter(({ gateways }) => gateways.length > 0).map(poolId));
  const reachable = map.remotes.filter((pool) => direct.has(pool.via ?? poolId(pool)));
  const isListed = map.gateways.some((each) => each.node === known.gateway);
  const gateway = isListed ? map.nodes.find((each) => each.node === known.gateway) : undefined;
  return {
    ...{ map, host, known, self, others, gateway, local, spared },
    candidacy: map.gateways.find((each) => each.node === node),
    isActive: gateway === self,
    remote: subtractRanges(
      reachable.flatMap(({ ranges }) => ranges),
      spared,
    ),
  };
}
