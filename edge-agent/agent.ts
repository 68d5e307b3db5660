// Puts the agent together. The proxy needs no cloud, so that the node is never worse off for having the agent.
import { join } from 'node:path';
import { KubeClient } from '../lib/kube/client.ts';
import { runAll, runTogether } from '../lib/runtime/tasks.ts';
import { Cipher } from './cache/cipher.ts';
import { Freshness } from './cache/freshness.ts';
import { Store } from './cache/store.ts';
import { enrolDevice } from './device/enrolment.ts';
import { recoveryFor } from './device/recovery.ts';
import { Checkups } from './doctor/checkups.ts';
import { CurrentServices } from './filters/current-services.ts';
import { Filters } from './filters/filters.ts';
import { type Footing, gainFooting } from './footing.ts';
import type { AgentConfig } from './host/config.ts';
import type { Identity } from './host/identity.ts';
import { kubeletConnection, prepareLocalTrust } from './host/local-trust.ts';
import { Participation } from './host/participation.ts';
import { addLocalAddresses, localAddressesOf, PodDoor } from './host/pod-door.ts';
import { type Supervisor, Watchdog } from './host/watchdog.ts';
import { recall } from './memory.ts';
import { Metering } from './metrics/metering.ts';
import { UplinkMeter } from './metrics/uplink-meter.ts';
import { NetworkSwitch } from './network/exchange/switch.ts';
import type { Vitals } from './pool/heartbeat.ts';
import { Membership } from './pool/membership.ts';
import { Notes } from './pool/notes/notes.ts';
import { Pool } from './pool/pool.ts';
import { KUBELET } from './proxy/caller.ts';
import { Documents } from './proxy/documents.ts';
import { FeedWait } from './proxy/feed-wait.ts';
import { Reads } from './proxy/reads/reads.ts';
import { CONNECTIONS_PER_POD, startProxy } from './proxy/server.ts';
import { Upkeep } from './proxy/upkeep.ts';
import { warmUp, warmUpReplica } from './proxy/warm-up.ts';
import { runSender } from './proxy/writes/sender.ts';
import { Writes } from './proxy/writes/writes.ts';
import { loadSite } from './site/load.ts';
import { type AgentStatus, statusOf } from './status.ts';
import { Upgrades } from './upgrade/upgrades.ts';
import { Workloads } from './workloads/workloads.ts';

/** Runs until the signal aborts. */
export async function runAgent(
  config: AgentConfig,
  signal: AbortSignal,
  supervisor?: Supervisor,
  configFile?: string,
): Promise<void> {
  const footing = await gainFooting(config, supervisor, configFile);
  // The link is tried while the store loads, so that a node which boots offline knows that by its first request.
  await runTogether([(until) => footing.upstream.run(until), (until) => serve(footing, until)], signal);
}

async function serve(footing: Footing, signal: AbortSignal): Promise<void> {
  const { config, log, cloud, affiliation, upstream, credential, traffic, configFile } = footing;
  const { node, stateDir, listen } = config;
  const { timing, roster, rosterChanged } = affiliation;
  await using store = await Store.open(join(stateDir, 'store'), await Cipher.load(config.store.keyFile, log), log);
  const trust = await prepareLocalTrust(config);
  const { kubeletToken, serving } = trust;
  const affiliate = async (identity: Identity): Promise<Membership> =>
    affiliation.adopt(await Membership.load(identity, store, log), signal);
  if (footing.identity) await affiliate(footing.identity);
  const memory = await recall(store, { ...footing, kubeletToken, timing });
  const { replica, outbox, lease, ownNode } = memory;

  const notes = new Notes(log);
  const meter = await UplinkMeter.load(store, traffic, timing);

  const freshness = new Freshness(replica, timing);
  const feedWait = new FeedWait(freshness, upstream, timing);
  feedWait.returned.subscribe(() => affiliation.pool?.hurry(), signal);
  const services = new CurrentServices(replica, freshness, upstream, feedWait);
  const { pods, site } = await loadSite(footing, memory);
  const { podAddress } = listen;
  const door = podAddress
    ? await PodDoor.load({ listen: { ...listen, podAddress }, stateDir, services, pods, upstream, store })
    : undefined;
  const filters = new Filters({ node, roster, rosterChanged, services, replica, site, outbox, door }, signal);
  const { pulsed, settled } = warmUpReplica(freshness, upstream, timing(), signal);
  const hasInputs = (): boolean => services.objects !== undefined && (!door || door.open !== undefined);
  const warm = pulsed.then(async () => {
    // With no Services at all, they come with the replica or are listed once that has had its chance.
    if (!services.objects) await settled;
    await warmUp(hasInputs, [services.changed, door?.changed], upstream, timing().reply, signal);
  });

  const upkeep = new Upkeep({ ...memory, upstream, timing });
  const network = new NetworkSwitch(config);
  const waits = { warm, settled, feedWait };
  const parts = { ...memory, ...waits, node, upstream, upkeep, freshness, filters, pods, network, timing, log };
  const [writes, documents, reads] = [new Writes(parts), new Documents(parts), new Reads(parts)];
  const vitals = (): Vitals => ({
    alive: lease.isAlive,
    unheard: lease.unheard,
    mayRide: lease.mayRide,
    uplink: upstream.isUplinkUp,
    ready: ownNode.facts.ready,
  });
  const asNode = new KubeClient(upstream.transport(KUBELET));
  const upgrades: Upgrades = new Upgrades({ config, notes, timing, log, status: () => status() });
  let { identity } = footing;
  const participation = new Participation(async (until, underWay) => {
    identity ??= await enrolDevice(config, cloud, asNode, log, until);
    if (!identity) return;
    const membership = affiliation.membership ?? (await affiliate(identity));
    affiliation.pool = new Pool({
      config,
      asNode,
      identity,
      membership,
      replica,
      freshness,
      site,
      notes,
      meter,
      tasks: [upgrades, network],
      cloud,
      vitals,
      lease,
      timing,
      log,
    });
    underWay();
    await affiliation.pool.run(until).finally(() => {
      affiliation.pool = undefined;
    });
  }, log);
  const status = (): AgentStatus =>
    statusOf({ ...parts, upgrade: upgrades.note, reads, site, pool: affiliation.pool, problem: participation.problem });
  const asKubelet = kubeletConnection(config, trust);
  const reports = () => affiliation.pool?.counts;
  const metering = new Metering({ ...parts, settings: config.metrics, traffic, notes, status, reports, asKubelet });
  const proxy = { ...parts, routes: [writes, documents, reads], status, metering };
  await addLocalAddresses(localAddressesOf(listen));
  using _forKubelet = await startProxy(proxy, listen, serving);
  using forPods = podAddress
    ? await startProxy(proxy, { ...listen, host: podAddress }, door?.trust, CONNECTIONS_PER_POD)
    : undefined;
  door?.changed.subscribe(() => door.trust && forPods?.present(door.trust), signal);
  log.info({ node, host: listen.host, port: listen.port, seq: replica.seq }, 'serving');
  freshness.changed.subscribe(
    () => log.info(freshness.isFresh ? 'the replica is fresh' : 'the replica is stale'),
    signal,
  );

  const tasks = [
    (until: AbortSignal) => services.run(settled, until),
    (until: AbortSignal) => runSender(parts, until),
    (until: AbortSignal) => credential.run(upstream.transport(KUBELET), until, recoveryFor(config, cloud)),
  ];
  const watchdog = footing.supervisor && new Watchdog(footing.supervisor, asKubelet, log);
  const checkups = configFile
    ? new Checkups({ configFile, pods, timing, log, publish: (section) => notes.set('doctor', section) })
    : undefined;
  const lives = [
    participation,
    upgrades.trial,
    new Workloads({ config, holdings: memory.holdings, upstream, asNode, notes, log }),
    replica,
    freshness,
    feedWait,
    documents,
    upkeep,
    pods,
    door,
    meter,
    metering,
    checkups,
    watchdog,
  ];
  await runAll([...tasks.map((run) => ({ run })), ...lives], signal);
}
