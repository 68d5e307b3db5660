// The pure decision: a cluster's next atlas, from its last one and from all that is known now.
import type { Cidr } from '../../lib/protocol/network/ranges.ts';
import { lookUp } from '../../lib/runtime/records.ts';
import { type Atlas, type Chart, canonical, digestOf, type Neighbour, type Site, type Survey } from './atlas.ts';
import type { Declaration } from './items.ts';
import { isPublic, Maps } from './maps.ts';
import { settleRanges } from './ranges.ts';
import { drawSite, type PoolFacts, type Surroundings } from './sites.ts';

const MAX_PROBLEMS = 200;

export interface Facts {
  readonly cluster: string;
  readonly overlay: Cidr;
  readonly declaration: Declaration;
  readonly pools: readonly PoolFacts[];
  readonly blocks: ReadonlyMap<string, Cidr>;
  readonly survey: Survey;
  readonly neighbours: readonly Omit<Neighbour, 'refused'>[];
  /** What went wrong in gathering these. */
  readonly problems: readonly string[];
  readonly now: number;
  readonly lostBefore: number;
}

const keyClaim = (node: string, key: string): string => `${key} ${node}`;

/** By WireGuard key. One that a connected cluster's gateway has is nobody's here, unless it was so before. */
function keyOwners({ pools, neighbours }: Facts, grantedBefore: ReadonlySet<string>): Map<string, string> {
  const foreign = new Set(
    neighbours.flatMap(({ chart }) => chart.sites.flatMap(({ gateways }) => gateways.map(({ key }) => key))),
  );
  const owners = new Map<string, string>();
  for (const { members, reports } of pools) {
    for (const { node, device } of members) {
      const key = reports.find((report) => report.device === device)?.endpoint.key;
      if (key && (grantedBefore.has(keyClaim(node, key)) || !(owners.has(key) || foreign.has(key)))) {
        owners.set(key, node);
      }
    }
  }
  return owners;
}

/** It moves only for a better one, since connections to Services do not survive that. */
function chooseServicePool(sites: readonly Site[], pools: readonly PoolFacts[], before?: string): string | undefined {
  const dark = new Set(
    pools.filter(({ states }) => states.some(({ state }) => state === 'dark')).map(({ name }) => name),
  );
  const merit = (site: Site): number =>
    4 * Number(isPublic(site)) + 2 * Number(!dark.has(site.pool)) + Number(site.pool === before);
  return sites.filter(({ gateways }) => gateways.length > 0).sort((a, b) => merit(b) - merit(a))[0]?.pool;
}

function rangesByHand(pools: readonly PoolFacts[]): Map<string, Cidr[]> {
  return new Map(
    pools.flatMap(({ members, settings }) =>
      members.flatMap(({ node }): [string, Cidr[]][] => {
        const ranges = lookUp(settings.podRanges, node);
        return ranges ? [[node, ranges]] : [];
      }),
    ),
  );
}

export function drawAtlas(facts: Facts, before: Atlas | undefined): Atlas {
  const { cluster, overlay, declaration, pools, survey } = facts;
  const grantedBefore = new Set(before?.granted);
  const charts = facts.neighbours.map(({ chart }) => chart);
  const ranges = settleRanges({ ...facts, byHand: rangesByHand(pools), neighbours: charts, grantedBefore });
  const problems = [...facts.problems, ...ranges.problems.sort()];
  const owners = keyOwners(facts, grantedBefore);
  const around: Surroundings = {
    ...facts,
    podsByNode: ranges.podsByNode,
    contestedByNode: ranges.contestedByNode,
    externalAddresses: new Map(survey.nodes.map(({ name, externalAddresses }) => [name, externalAddresses])),
    ownsKey: (node, key) => owners.get(key) === node,
    report: (problem) => void problems.push(problem),
  };
  const drawn = pools.flatMap((pool) => {
    const block = facts.blocks.get(pool.name);
    if (!block) problems.push(`the overlay range ${overlay} has no room for pool "${pool.name}". Set a larger one`);
    const site = before?.chart.sites.find((each) => each.pool === pool.name);
    const interior = before?.interiors.find((each) => each.pool === pool.name);
    return block ? [drawSite(pool, block, { site, interior }, around)] : [];
  });

  const sites = drawn.map(({ site }) => site);
  const chart: Chart = {
    cluster,
    uid: declaration.uid,
    connections: declaration.connections.map((other) => other.cluster),
    sites,
    podRanges: ranges.podRanges,
    serviceRanges: ranges.serviceRanges,
    servicePool: chooseServicePool(sites, pools, before?.chart.servicePool),
  };
  const neighbours = facts.neighbours.map((each) => ({
    ...each,
    refused: ranges.refused.get(each.chart.cluster) ?? [],
  }));
  const interiors = drawn.map(({ interior }) => interior);
  const maps = new Maps({ chart, neighbours, interiors });
  const stranded = sites.filter((site) => site.gateways.length > 0 && maps.reachOf(site).none > 0).length;
  if (stranded > 0) {
    problems.unshift(
      `${stranded} of the pools are behind NAT with no public pool to carry their traffic. Give one a --public-address`,
    );
  }
  return canonical({
    format: 1,
    chart,
    interiors: interiors.map((interior) => ({ ...interior, digest: digestOf(maps.of(interior.pool, 0)) })),
    neighbours,
    survey,
    granted: [...ranges.granted, ...[...owners].map(([key, node]) => keyClaim(node, key)).sort()],
    problems: problems.slice(0, MAX_PROBLEMS),
  });
}
