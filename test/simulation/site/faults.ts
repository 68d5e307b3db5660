// What can go wrong at a site, and between it and the cloud.
import { ENDPOINT_SLICES, SERVICES } from '../../../lib/kube/resources.ts';
import { BROKER } from '../cloud/broker.ts';
import { FUNCTIONS_HOST } from '../cloud/cloud.ts';
import { cloudFaults } from '../cloud/faults.ts';
import { addCluster } from '../cloud/registry.ts';
import { type Episode, type Fault, forgetConnections, partition } from '../engine/storm.ts';
import { world } from '../engine/world.ts';
import { API_HOST } from './api-server.ts';
import { makeLiar } from './liar.ts';
import type { SiteNode } from './node.ts';
import { OUTSIDE, type Site } from './site.ts';

const YEAR_MS = 365 * 86_400_000;

/** Most faults matter most on the leader. */
export function pickNode({ nodes, leader }: Site): SiteNode {
  const any = world.random.pick(nodes);
  return (world.random.chance(0.5) && leader) || any;
}

export function powerOff(nodes: readonly SiteNode[]): Episode {
  const switches = nodes.map((node) => node.powerOff());
  const end = (): void => {
    for (const switchOn of switches) world.director.after(world.random.between(0, 3000), switchOn);
  };
  return { what: `${nodes.map(({ name }) => name).join('+')} has no power`, end };
}

export function stopKubelet({ name, kubelet }: SiteNode): Episode {
  kubelet.hangs++;
  return { what: `the kubelet of ${name} hangs`, end: () => kubelet.hangs-- };
}

function lie({ name }: SiteNode): Episode {
  const { liars } = world.network;
  if (liars.has(name)) return { what: `${name} goes on lying` };
  liars.set(name, makeLiar('everyone'));
  return { what: `${name} lies`, end: () => liars.delete(name) };
}

function slowUplink(names: readonly string[]): Episode {
  const { network, random } = world;
  const paths = names.flatMap((name) => OUTSIDE.flatMap((far) => [network.path(name, far), network.path(far, name)]));
  const slow = (extraDelayMs: number): void => {
    for (const path of paths) path.extraDelayMs = extraDelayMs;
  };
  const ms = random.pick([300, 1000, 3000]);
  slow(ms);
  return { what: `the uplink takes ${ms} ms more`, end: () => slow(0) };
}

function stepWallClock({ name, process }: SiteNode): Episode {
  const ms = world.random.pick([-50 * YEAR_MS, -3_600_000, 60_000, 20 * YEAR_MS]);
  if (process) process.wallClockError = ms;
  return { what: `the wall clock of ${name} jumps by ${ms / 1000} s` };
}

function fillDisk({ name, disk }: SiteNode): Episode {
  disk.isFull = true;
  return { what: `the disk of ${name} is full`, end: () => Object.assign(disk, { isFull: false }) };
}

function damageDisk(node: SiteNode): Episode {
  const outage = powerOff([node]);
  const key = world.noise.pick([...node.disk.values.keys(), 'nothing']);
  node.disk.values.delete(key);
  return { ...outage, what: `${outage.what}, and loses ${key}` };
}

/** The feed then starts afresh. */
function changeResources(site: Site): Episode {
  const { name, resources } = site.cluster;
  const changed = resources.length === 1 ? [SERVICES, ENDPOINT_SLICES] : [ENDPOINT_SLICES];
  site.cluster = addCluster(site.cloud, name, { ...site.cluster, resources: changed });
  return { what: `the feed is to carry ${changed.map(({ plural }) => plural).join()}` };
}

function restartApiServer({ api }: Site): Episode {
  api.restart();
  return { what: 'the API server restarts' };
}

export function siteFaults(site: Site): Fault[] {
  const { random } = world;
  const { names, nodes } = site;
  const node = (): SiteNode => pickNode(site);
  const splitLan = (): Episode => {
    const { name } = node();
    const others = names.filter((other) => other !== name);
    return partition([name], random.chance(0.7) ? others : others.slice(0, 1));
  };
  return [
    ...cloudFaults(site.cloud),
    () => partition([node().name], OUTSIDE),
    () => partition([node().name], [random.pick(OUTSIDE)]),
    () => partition(names, OUTSIDE),
    () => partition(names, [random.pick(OUTSIDE)]),
    () => partition([FUNCTIONS_HOST], [API_HOST]),
    splitLan,
    splitLan,
    () => slowUplink(names),
    () => forgetConnections(names, BROKER.host),
    () => powerOff([node()]),
    () => powerOff(nodes),
    () => node().crashSoon(),
    (ms) => node().freeze(ms),
    () => stepWallClock(node()),
    () => stepWallClock(node()),
    () => stopKubelet(node()),
    () => fillDisk(node()),
    () => damageDisk(node()),
    () => lie(node()),
    () => changeResources(site),
    () => restartApiServer(site),
  ];
}
