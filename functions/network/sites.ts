// One pool's part of the atlas: its nodes' addresses and ranges, and its gateways.
import type { Gateway, MapNode } from '../../lib/protocol/network/map.ts';
import { type Cidr, isWithin, mergeRanges } from '../../lib/protocol/network/ranges.ts';
import type { NetworkSettings } from '../../lib/protocol/network/settings.ts';
import type { Member } from '../../lib/protocol/roster.ts';
import { lookUp } from '../../lib/runtime/records.ts';
import type { Verdict } from '../pools/items.ts';
import type { Interior, Site } from './atlas.ts';
import { addressNodes } from './blocks.ts';
import { type Candidate, rankGateways } from './gateways.ts';
import type { DeviceReport } from './items.ts';

/** A pool that has the network on. */
export interface PoolFacts {
  readonly name: string;
  readonly settings: NetworkSettings;
  /** Only those that their Nodes have vouched for. */
  readonly members: readonly Pick<Member, 'node' | 'device'>[];
  readonly reports: readonly DeviceReport[];
  readonly states: Verdict['nodes'];
}

export interface Surroundings {
  readonly overlay: Cidr;
  readonly now: number;
  /** A node that has been dead or relayed since before this time is no use as a gateway. */
  readonly lostBefore: number;
  readonly podsByNode: ReadonlyMap<string, Cidr[]>;
  readonly contestedByNode: ReadonlyMap<string, Cidr[]>;
  readonly externalAddresses: ReadonlyMap<string, readonly string[]>;
  /** Whether a WireGuard key is this node's, and not a copy of another's. */
  ownsKey(node: string, key: string): boolean;
  report(problem: string): void;
}

function publicAddressOf(
  pool: PoolFacts,
  node: string,
  report: DeviceReport,
  around: Surroundings,
): string | undefined {
  const setting = lookUp(pool.settings.publicAddresses, node);
  if (setting !== 'auto') return setting;
  const external = around.externalAddresses.get(node)?.find((address) => !isWithin(address, [around.overlay]));
  const learned = report.publicAddress ?? external;
  if (!learned) around.report(`node "${node}" has no public address on a link, and no ExternalIP. Set it by hand`);
  return learned;
}

function candidatesOf(pool: PoolFacts, nodes: readonly MapNode[], around: Surroundings): Candidate[] {
  return nodes.flatMap(({ node, address }) => {
    const device = pool.members.find((member) => member.node === node)?.device;
    const report = pool.reports.find((each) => each.device === device);
    if (!report) return [];
    if (!around.ownsKey(node, report.endpoint.key)) {
      around.report(`node "${node}" has another node's WireGuard key, as a cloned disk would, and cannot be a gateway`);
      return [];
    }
    const gateway = { ...report.endpoint, node, address, publicAddress: publicAddressOf(pool, node, report, around) };
    const { state, since = 0 } = pool.states.find(({ name }) => name === node) ?? {};
    const isGone = (state === 'dead' || state === 'relayed') && since < around.lostBefore;
    return [{ gateway, isLost: isGone || (report.role === 'off' && report.problems.length > 0) }];
  });
}

/** Puts a pool behind every other that can carry traffic. It still does if there is no other. */
const LAST_RESORT = Number.MAX_SAFE_INTEGER;

function transitSince(
  pool: PoolFacts,
  gateways: readonly Gateway[],
  before: number | undefined,
  { now, lostBefore }: Surroundings,
): number | undefined {
  if (!pool.settings.transit || !gateways.some(({ publicAddress }) => publicAddress)) return undefined;
  const isDown = ({ node }: Gateway): boolean =>
    pool.states.some(
      ({ name, state, since }) => name === node && ['dead', 'dark'].includes(state) && since < lostBefore,
    );
  if (gateways.every(isDown)) return LAST_RESORT;
  return before === undefined || before === LAST_RESORT ? now : before;
}

export function drawSite(
  pool: PoolFacts,
  block: Cidr,
  before: { readonly site?: Site; readonly interior?: Interior },
  around: Surroundings,
): { site: Site; interior: Omit<Interior, 'digest'> } {
  const { name, settings } = pool;
  const names = pool.members.map(({ node }) => node).sort();
  const nodes = addressNodes(block, names, before.interior?.nodes ?? []).map((each) => {
    return { ...each, pods: around.podsByNode.get(each.node) ?? [] };
  });
  for (const { node } of nodes.filter((each) => each.pods.length === 0 && !around.contestedByNode.has(each.node))) {
    around.report(`node "${node}" has no pod range, so its pods cannot be reached. Give it one with --pod-range`);
  }
  for (const node of new Set([...settings.gateways, ...Object.keys(settings.publicAddresses)])) {
    if (!names.includes(node)) around.report(`pool "${name}" names "${node}" as a gateway, but has no such node`);
  }

  const incumbents = before.site?.gateways.map(({ node }) => node) ?? [];
  const gateways = rankGateways(candidatesOf(pool, nodes, around), settings.gateways, incumbents);
  const site = {
    pool: name,
    block,
    ranges: mergeRanges([block, ...nodes.flatMap(({ pods }) => pods)]),
    gateways,
    transitSince: transitSince(pool, gateways, before.site?.transitSince, around),
  };
  const contested = mergeRanges(names.flatMap((node) => around.contestedByNode.get(node) ?? []));
  const [mtu, cni] = [settings.mtu, settings.cni];
  return {
    site,
    interior: {
      pool: name,
      mtu: mtu === 'auto' ? undefined : mtu,
      cni: cni === 'auto' ? undefined : cni,
      nodes,
      contested,
    },
  };
}
