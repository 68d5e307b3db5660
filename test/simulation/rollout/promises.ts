// What must hold of a rollout at every moment, and how the fleet must be once faults have stopped.
import { PUBLICATIONS, type Publication, type Rollout } from '../../../functions/rollouts/items.ts';
import { MAX_SKEW_MS } from '../cloud/faults.ts';
import { world } from '../engine/world.ts';
import type { FleetCluster } from './cluster.ts';
import { FIRST_RELEASE, type Fleet, releasesIn, SOAK_MS } from './fleet.ts';

const offerOf = ({ channels }: Publication) => channels.stable?.['1.34'];
const hasEnded = ({ state }: Rollout): boolean => state !== 'running' && state !== 'paused';

function canariesGoFirst(fleet: Fleet, cluster: FleetCluster): void {
  cluster.onTarget = (target) => {
    for (const [place, version] of releasesIn(cluster.name, target)) {
      world.note(cluster.name, `runs ${version} in ${place}`);
      if (version === FIRST_RELEASE) continue;
      if (place === fleet.canary) fleet.noteTrial(version);
      if (place === fleet.canary) continue;
      const quality = fleet.qualities.get(version);
      const soakedMs = world.now - (fleet.triedAt.get(version) ?? world.now);
      if (quality === 'is bad' || quality === 'fails later')
        world.fail('a release that fails in the canary goes no further', `${place} runs ${version}, which ${quality}`);
      if (soakedMs < SOAK_MS - 2 * MAX_SKEW_MS)
        world.fail('a release soaks in the canary first', `${place} runs ${version} after ${Math.round(soakedMs)} ms`);
    }
  };
}

function ordersOnlyAdvance(cluster: FleetCluster): void {
  let held = 0;
  cluster.onTrust = ({ assignment: { generation } }) => {
    if (generation < held)
      world.fail('a replay is ignored', `${cluster.name} went from generation ${held} to ${generation}`);
    held = generation;
  };
}

function decisionsStand({ cloud, qualities, givesUp }: Fleet): void {
  let before: Rollout | undefined;
  cloud.table.watch(PUBLICATIONS, (publication) => {
    const { rollout } = publication;
    const { state, opened, reason = '' } = rollout;
    const version = offerOf(publication)?.current.version ?? '';
    if (state === 'halted' && qualities.get(version) === 'is good' && givesUp === 'updater')
      world.fail('a fault shorter than the timeout halts no good release', `${version} was halted: ${reason}`);
    if (before && rollout.epoch < before.epoch) world.fail('the epoch only rises', `it fell to ${rollout.epoch}`);
    if (before?.firstEpoch === rollout.firstEpoch) {
      if (hasEnded(before) && state !== before.state)
        world.fail('a rollout that has ended stays so', `it went from ${before.state} to ${state}`);
      if (before.state === 'paused' && state === 'paused' && opened.length !== before.opened.length)
        world.fail('a paused rollout opens no wave', `it has opened wave ${opened.length}`);
    }
    before = rollout;
  });
}

export function keepPromises(fleet: Fleet): void {
  decisionsStand(fleet);
  for (const cluster of fleet.clusters) {
    canariesGoFirst(fleet, cluster);
    ordersOnlyAdvance(cluster);
  }
}

const EVENTS = { complete: 'RolloutCompleted', halted: 'RolloutHalted', aborted: 'RolloutAborted' } as const;

/** Names the first thing that is not yet right. */
export function amissIn(fleet: Fleet): string | undefined {
  const { publication, clusters, cloud } = fleet;
  const offer = publication && offerOf(publication);
  if (!publication || !offer) return 'nothing is published';
  const { state } = publication.rollout;
  if (state === 'running' || state === 'paused') return `the rollout is still ${state}`;
  const wanted = (state === 'complete' ? offer.current : offer.previous)?.version ?? FIRST_RELEASE;
  for (const cluster of clusters) {
    const running = releasesIn(cluster.name, cluster.state.target);
    // A cluster that was passed over may find out only now that a release fails there.
    const isRight = (version: string): boolean =>
      fleet.fails(wanted, cluster) ? !fleet.fails(version, cluster) : version === wanted;
    const wrong = running.length === 0 ? [cluster.name, 'nothing'] : running.find(([, version]) => !isRight(version));
    if (wrong) return `the rollout of ${offer.current.version} is ${state}, and ${wrong[0]} runs ${wrong[1]}`;
  }
  const { sequence } = publication.list;
  const isSaid = cloud.events.some(({ type, detail }) => type === EVENTS[state] && detail.sequence <= sequence);
  return isSaid && publication.owed.length === 0 ? undefined : `the bus has had no ${EVENTS[state]}`;
}
