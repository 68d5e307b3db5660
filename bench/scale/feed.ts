// One real cluster feeds 300 pools: one of a real agent, and the rest of simulated leaders.
import { download } from '../../lib/link/download.ts';
import { splitParts } from '../../lib/protocol/envelope.ts';
import { applyEntry, openEntry } from '../../lib/protocol/feed/entry.ts';
import { decodeSnapshot, type Snapshot } from '../../lib/protocol/feed/snapshot.ts';
import { DEFAULT_GRACE_SECONDS } from '../../lib/protocol/timing.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import type { DevFleet } from '../../local/fleet/dev-fleet.ts';
import { readPlan } from '../../local/fleet/plan.ts';
import { CLUSTER_NAME } from '../../local/fleet/shape.ts';
import type { Run } from '../benchmark.ts';
import { Crowd } from '../crowd/crowd.ts';
import { type Leader, TIMING } from '../crowd/leader.ts';
import { populate } from '../crowd/populate.ts';
import { type SeededPool, shapesOf } from '../crowd/seed.ts';
import { withScratchFleet } from '../fleet/scratch.ts';
import { settle } from '../traffic/measure.ts';
import { type Stage, withStage } from '../traffic/stage.ts';
import { type Latency, latencyOf } from '../watch/latency.ts';
import { REFERENCE } from '../workload/phases.ts';

const POOLS = 300;

export interface FeedFigures {
  readonly pools: number;
  /** Until a simulated leader has checked the signature of the entry with the event. */
  readonly toLeaders: Latency;
  /** Until a watcher on the real agent has the event. */
  readonly toWatcher: Latency;
  /** The baseline: until a native watcher has it. */
  readonly native: Latency;
}

async function addPools(fleet: DevFleet, count: number): Promise<SeededPool[]> {
  const shapes = shapesOf({ clusters: 1, pools: count, nodes: count }).map((it) => ({ ...it, cluster: CLUSTER_NAME }));
  const mqttPort = (await readPlan(fleet.dir))?.ports.broker ?? 0;
  await fleet.stopCloud();
  const pools = await populate({ dir: fleet.cloudDir, fleet: fleet.name, mqttPort }, shapes);
  await fleet.startCloud();
  return pools;
}

/** By each entry's number. */
function noteArrivals({ session, pool }: Leader): Map<number, number> {
  const arrivals = new Map<number, number>();
  session.on('message', ({ type, body }) => {
    if (type === 'entry') arrivals.set(openEntry(body, pool.clusterKey).seq, monotonicNow());
  });
  return arrivals;
}

async function snapshotBy({ session, pool }: Leader, signal: AbortSignal): Promise<Snapshot> {
  const answer = await session.catchUp(undefined, TIMING.lease, signal);
  if (answer?.type !== 'download') throw new Error('the cloud gave no snapshot');
  const tls = { ca: pool.leader.enrolment.broker.ca };
  return decodeSnapshot(await download(answer.link, { tls }, signal), pool.clusterKey);
}

/** By resourceVersion, the number of the entry that carried each event since the snapshot. */
async function replay({ session, pool }: Leader, { state, entry }: Snapshot, signal: AbortSignal) {
  const carriers = new Map<string, number>();
  for (let [after, more] = [entry.seq, true]; more; ) {
    const answer = await session.catchUp(after, TIMING.lease, signal);
    if (answer?.type !== 'entries') throw new Error(`the cloud's log does not go on from entry ${after}`);
    for (const next of splitParts(answer.body).map((sealed) => openEntry(sealed, pool.clusterKey))) {
      for (const { object } of applyEntry(state, next)) carriers.set(object.resourceVersion, next.seq);
      after = next.seq;
    }
    more = answer.more;
  }
  return carriers;
}

async function timeRollout(stage: Stage, { leaders }: Crowd): Promise<FeedFigures> {
  const { audience, workload, progress, signal } = stage;
  const [reader] = leaders;
  if (!reader) throw new Error('there is no leader');
  const [snapshot, heard] = [await snapshotBy(reader, signal), leaders.map(noteArrivals)];
  for (const { summary, prepare, run } of workload.phases.filter(({ name }) => name === 'rollout')) {
    await prepare?.(signal);
    progress(`Measuring the feed: ${summary}`);
    await run(signal);
  }
  await settle(stage);

  const { direct, seats } = audience;
  const carriers = await replay(reader, snapshot, signal);
  const sightings = heard.map((entries) => {
    const arrivals = [...direct.arrivals.keys()].flatMap((version) => {
      const at = entries.get(carriers.get(version) ?? 0);
      return at === undefined ? [] : [[version, at] as const];
    });
    return { arrivals: new Map(arrivals), disordered: 0 };
  });
  const of = (kind: 'throughAgent' | 'native'): Latency =>
    latencyOf(
      direct,
      seats.map((seat) => seat[kind]),
    );
  return { pools: POOLS, toLeaders: latencyOf(direct, sightings), toWatcher: of('throughAgent'), native: of('native') };
}

export function measureFeed({ progress, signal }: Omit<Run, 'fleet'>): Promise<FeedFigures> {
  const options = { name: 'bench', nodes: 1, graceSeconds: DEFAULT_GRACE_SECONDS, env: process.env, progress, signal };
  return withScratchFleet(options, async (fleet) => {
    progress(`Adding ${POOLS - 1} pools`);
    await using crowd = new Crowd(await addPools(fleet, POOLS - 1));
    await crowd.gather(signal);
    const workload = { scale: REFERENCE, tidy: false };
    return await withStage({ fleet, progress, signal }, workload, (stage) => timeRollout(stage, crowd));
  });
}
