// Stories with one fault in fair weather, of which more can be asked than of a storm.
import type { NodeState } from '../../../lib/protocol/names.ts';
import { BROKER } from '../cloud/broker.ts';
import { type Episode, partition } from '../engine/storm.ts';
import { world } from '../engine/world.ts';
import { powerOff } from './faults.ts';
import { timing } from './kubernetes.ts';
import type { Fates } from './rest.ts';
import { OUTSIDE, type Site } from './site.ts';

/** A leader that is cut off finds out at its next report. Then it doubts, and is challenged. */
const FAILOVER_MS = timing.report + timing.reply + timing.challenge + 3 * timing.ping;
/** One that is still heard answers the challenges that its peers tell it of, until it gives its connection up. */
const DEAF_FAILOVER_MS = FAILOVER_MS + timing.linkSilence - timing.reply;

/** Well inside Kubernetes' grace period, even at the 40 s of its releases before 1.32. */
const LONGEST_UNRENEWED_MS = 30_000;

function keepLeasesYoung({ names, kubernetes }: Site): void {
  world.reached.add('a leader that is cut off');
  world.director.every(timing.ping / 4, () => {
    const late = names.find((name) => world.now - (kubernetes.renewedAt.get(name) ?? 0) >= LONGEST_UNRENEWED_MS);
    if (late) world.fail('no Lease goes 30 s unrenewed for a leader that is cut off', `that of ${late} has`);
  });
}

/** A pool with a cut-off node loses its leader. */
export async function failover(site: Site): Promise<Fates> {
  const { random, director } = world;
  const relayed = random.pick(site.names);
  world.note('FAULT', `${partition([relayed], OUTSIDE).what}, for good`);
  director.every(timing.ping, () => {
    if (!site.kubernetes.isReady(relayed))
      world.fail('a relayed node stays Ready through a failover', `${relayed} did not`);
  });
  await world.sleep(random.between(1, 3) * timing.report);

  const fates = new Map<string, NodeState>([[relayed, 'relayed']]);
  const how = random.pick(['dies', 'dies', 'is cut off from', 'cannot be heard by', 'cannot hear'] as const);
  const withinMs = how === 'cannot hear' ? DEAF_FAILOVER_MS : FAILOVER_MS;
  const old = site.leader;
  if (old) {
    world.note('FAULT', `${(how === 'dies' ? powerOff([old]) : partition([old.name], OUTSIDE, how)).what}, for good`);
    fates.set(old.name, how === 'dies' ? 'dead' : 'relayed');
    if (how === 'is cut off from') keepLeasesYoung(site);
    await world.sleep(withinMs);
  }
  world.reached.add('a failover');
  if (!old || !site.leader || site.leader === old)
    world.fail('a pool that loses its leader soon has another', `it has none after ${withinMs / 1000} s`);
  return fates;
}

/** The broker or the table is down for longer than Kubernetes waits, and the API server is not. */
export async function outage({ names, cloud }: Site): Promise<Fates> {
  const { random } = world;
  await world.sleep(random.between(2, 3) * timing.report);
  const failTable = (): Episode => {
    const { table } = cloud;
    table.isDown = true;
    return { what: 'the table is down', end: () => Object.assign(table, { isDown: false }) };
  };
  const { what, end } = random.chance(0.5) ? partition(names, [BROKER.host]) : failTable();
  world.note('FAULT', what);
  await world.sleep(timing.grace + timing.report);
  end?.();
  return new Map();
}
