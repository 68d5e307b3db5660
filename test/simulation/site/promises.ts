// What must hold at a site at every moment, whatever the faults. Each is judged by what truly happened in the run.
import type { Replica } from '../../../edge-agent/cache/replica.ts';
import { LEASES, STATES } from '../../../functions/pools/items.ts';
import type { FeedCollection } from '../../../lib/protocol/feed/state.ts';
import { HELD_ANNOTATION } from '../../../lib/protocol/names.ts';
import { MAX_SKEW_MS } from '../cloud/faults.ts';
import { describe } from '../engine/log.ts';
import { world } from '../engine/world.ts';
import type { Write } from './api-server.ts';
import { TOLERATION_SECONDS, timing } from './kubernetes.ts';
import type { SiteNode } from './node.ts';
import type { Site } from './site.ts';

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/** The first change to a collection that a replica lacks. */
export function firstMissed({ api }: Site, replica: Replica): Write | undefined {
  const missed = (replica.snapshot?.state.collections ?? []).flatMap(
    ({ resource, version }) =>
      api.history.slice(Number(version)).find(({ collection }) => collection === resource.plural) ?? [],
  );
  return missed.sort((a, b) => a.version - b.version)[0];
}

function oneLeaderAnEpoch(site: Site): void {
  const granted = new Map<number, string | undefined>();
  let highest = 0;
  site.cloud.table.watch(LEASES, ({ epoch, leader }) => {
    if (epoch < highest) world.fail('the epoch only rises', `it fell from ${highest} to ${epoch}`);
    highest = epoch;
    if (!granted.has(epoch)) world.note('cloud', `grants epoch ${epoch} to ${leader}`);
    if ((granted.get(epoch) ?? leader) !== leader)
      world.fail('no epoch has two leaders', `epoch ${epoch} went to ${granted.get(epoch)}, and then to ${leader}`);
    granted.set(epoch, leader);
  });
  world.director.every(timing.ping, () => {
    for (const { name, agent } of site.nodes) {
      const { role, epoch = 0 } = agent?.pool.status ?? {};
      if ((role === 'leader' || role === 'doubting') && granted.get(epoch) !== name)
        world.fail('no epoch has two leaders', `${name} leads in epoch ${epoch}, which is ${granted.get(epoch)}'s`);
    }
  });
}

function isAsItWas({ api }: Site, { resource, objects, version }: FeedCollection): boolean {
  const truth = new Map<string, string>();
  for (const { collection, name, type, json } of api.history.slice(0, Number(version))) {
    if (collection !== resource.plural) continue;
    if (type === 'DELETED') truth.delete(name);
    else truth.set(name, json);
  }
  return truth.size === objects.size && [...objects.values()].every(({ name, json }) => truth.get(name) === `${json}`);
}

function replicasAreTrue(site: Site, node: SiteNode): void {
  node.onReplica = (replica) => {
    world.note(node.name, `has entry ${replica.seq}`);
    const wrong = replica.snapshot?.state.collections.find((collection) => !isAsItWas(site, collection));
    if (!wrong) return;
    world.fail(
      'a replica holds what the API server held at its version',
      `the ${wrong.resource.plural} of ${node.name} are not those of version ${wrong.version}`,
    );
  };
}

/** A pulse may be held up on the LAN until its sender is lost, and the end of a watch until its connection is. */
const FRESH_MS = timing.stale + timing.peerSilence + timing.ping + timing.linkSilence + 2 * MAX_SKEW_MS;

function freshIsFresh(site: Site, node: SiteNode): void {
  // A frozen process answers nobody, and has a moment to notice when it thaws.
  if (world.now - (node.process?.frozenUntil ?? 0) < timing.ping || !node.agent?.freshness.isFresh) return;
  const missed = firstMissed(site, node.agent.replica);
  if (!missed || world.now - missed.at <= FRESH_MS) return;
  world.fail(
    'an agent notices that its replica is stale',
    `${node.name} calls its replica fresh, and lacks version ${missed.version} from ${seconds(world.now - missed.at)} ago`,
  );
}

/** kubelet counts as alive for two intervals, and its last beat's tick lives on. Then the function has 15 s to act. */
const AFTERLIFE_MS = 2 * timing.report + timing.tickLife + 15_000;

function theDeadStayDead({ api, nodes, kubernetes }: Site): void {
  api.onPatch = (collection, name) => {
    if (collection === 'pods') return podsKeepTheirLimits(kubernetes, name);
    if (collection !== 'leases') return;
    world.note('cloud', `renews the Lease of ${name}`);
    world.reached.add('a relayed heartbeat');
    kubernetes.renewedAt.set(name, world.now);
    const silentMs = world.now - (nodes.find((node) => node.name === name)?.kubelet.triedAt ?? 0);
    if (silentMs <= AFTERLIFE_MS) return;
    world.fail(
      'nobody can keep a dead node alive',
      `${name} was renewed ${seconds(silentMs)} after its kubelet stopped`,
    );
  };
}

function podsKeepTheirLimits(kubernetes: Site['kubernetes'], name: string): void {
  const limit = kubernetes.tolerationSeconds(name);
  world.note('cloud', `${limit ? 'releases' : 'holds'} the pod on ${name}`);
  world.reached.add(limit ? 'a released pod' : 'a held pod');
  const record = new RegExp(`${HELD_ANNOTATION}.*\\[${TOLERATION_SECONDS}\\]`);
  if (limit !== TOLERATION_SECONDS && !record.test(JSON.stringify(kubernetes.api.read('pods', name))))
    world.fail("a pod's own limit is never lost", `the pod on ${name} has neither its limit nor a record of it`);
}

/** However the broker, the functions and the leader fare, a node that reaches the API server needs none of them. */
function neverWorse({ kubernetes }: Site, { name, kubelet, agent }: SiteNode): void {
  const isWell = agent && kubelet.hangs === 0 && kubelet.hasUplink;
  kubelet.wellSince = isWell ? (kubelet.wellSince ?? world.now) : undefined;
  const unrenewedMs = world.now - Math.max(kubelet.wellSince ?? world.now, kubernetes.renewedAt.get(name) ?? 0);
  if (unrenewedMs > timing.grace * 0.8)
    world.fail('never worse than without it', `${name} is well, and its Lease is ${seconds(unrenewedMs)} old`);
}

function darkIsDark({ cloud, nodes }: Site): void {
  let before = '';
  cloud.table.watch(STATES, ({ current }) => {
    const states = describe(Object.fromEntries(current.nodes.map(({ name, state }) => [name, state])));
    if (states === before) return;
    before = states;
    world.note('cloud', `concludes ${states}`);
    // What the cloud read may be as old as a function's time limit.
    const well = nodes.find(({ kubelet }) => world.now - (kubelet.wellSince ?? world.now) > timing.report + 55_000);
    if (well && current.nodes.some(({ state }) => state === 'dark'))
      world.fail('a pool with a node that reaches the API server is not dark', `${well.name} has long been well`);
  });
}

export function keepPromises(site: Site): void {
  oneLeaderAnEpoch(site);
  theDeadStayDead(site);
  for (const node of site.nodes) replicasAreTrue(site, node);
  darkIsDark(site);
  world.director.every(timing.ping, () => {
    for (const node of site.nodes) {
      freshIsFresh(site, node);
      neverWorse(site, node);
    }
  });
}
