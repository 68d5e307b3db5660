// Election, relay and feed: a pool starts, goes through a storm while its cluster's Services change, and comes to rest.
import { STATES } from '../../../functions/pools/items.ts';
import type { NodeState } from '../../../lib/protocol/names.ts';
import { converge, type Episode, partition, storm } from '../engine/storm.ts';
import { world } from '../engine/world.ts';
import { pickNode, powerOff, siteFaults, stopKubelet } from './faults.ts';
import { timing } from './kubernetes.ts';
import { HOARD_MS, makeLiar } from './liar.ts';
import { keepPromises } from './promises.ts';
import { amissAt, type Fates } from './rest.ts';
import { failover, outage } from './single-faults.ts';
import { OUTSIDE, POOL_KEY, Site } from './site.ts';

/**
 * A shift that has died may hold its lease for two stale periods. Then comes a dispatch, a sweep after that, and a
 * lease's time for the pool to hear.
 */
const WITHIN_MS = 2 * timing.stale + 2 * 60_000 + timing.lease;

/** Makes something go wrong for good, and gives the state in which that should leave each node. */
async function befall(site: Site, afterMs: number): Promise<Fates> {
  const { names, cloud } = site;
  const lasting = ({ what }: Episode, state: NodeState, some = [victim.name]): Fates => {
    world.note('FAULT', `${what}, for good`);
    return new Map(some.map((name) => [name, state]));
  };
  const well = (): Fates => new Map();
  const dark = (): Fates => lasting(partition(names, OUTSIDE, 'is cut off from'), 'dark', [...names]);
  const cut = (): Fates => lasting(partition([victim.name], OUTSIDE), 'relayed');
  const dead = (): Fates => lasting(powerOff([victim]), 'dead');
  const hung = (): Fates => lasting(stopKubelet(victim), 'dead');
  const betrayed = async (): Promise<Fates> => {
    const others = names.filter((name) => name !== victim.name);
    for (const name of others) world.network.liars.set(name, makeLiar('the cloud'));
    world.note('FAULT', `${others.join('+')} lies to the cloud, for good`);
    cut();
    await world.sleep(2 * timing.report);
    const fates = dead();
    await world.sleep(HOARD_MS - timing.lease);
    return fates;
  };
  const fate = world.random.pick(names.length > 1 ? [well, cut, cut, cut, dead, hung, betrayed, dark] : [well, dark]);

  await world.sleep(afterMs);
  // Until the cloud has seen a node alive, it has nothing to say of it.
  while (cloud.table.peek(STATES, POOL_KEY)?.value.current.nodes.length !== names.length) await world.sleep(1000);
  const victim = pickNode(site);
  return fate();
}

async function stormy(site: Site): Promise<Fates> {
  const { random, director } = world;
  const stormMs = random.pick([20_000, 30_000, 50_000, 70_000, 130_000]);
  // The changes end with the storm, so that no later one makes up for a lost one.
  for (let at = 0; at < stormMs; at += random.between(0, random.chance(0.4) ? 400 : 20_000))
    director.after(at, () => site.kubernetes.changeService());
  const fates = befall(site, random.between(5000, stormMs));
  await storm(siteFaults(site), random.whole(1, 8), stormMs);
  return fates;
}

export async function siteScenario(): Promise<void> {
  const { random, director } = world;
  const names = [...'abcde'].slice(0, random.pick([1, 2, 2, 2, 3, 3, 3, 3, 5])).map((letter) => `node-${letter}`);
  const settings = { preferredLeaders: random.chance(0.3) ? [random.pick(names)] : [], metered: random.chance(0.4) };
  world.note('world', `a pool of ${names.length}, with ${JSON.stringify(settings)}`);
  const site = new Site(names, settings);
  keepPromises(site);
  for (const node of site.nodes) director.after(random.between(0, 2000), () => node.start());

  const story = names.length > 2 && random.chance(0.2) ? failover : random.chance(0.06) ? outage : stormy;
  const amiss = amissAt(site, await story(site));
  await converge({ amiss, withinMs: WITHIN_MS, holdMs: timing.lease, everyMs: 2 * timing.ping });

  site.kubernetes.changeService();
  await world.sleep(timing.reply + 1);
  const wrong = amiss();
  if (wrong) world.fail('a pool at rest stays so, and follows the feed', wrong);
}
