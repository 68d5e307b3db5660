// Runs a workload's phases before an audience, and measures bytes, latency and the replicas.
import { monotonicNow, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import { shareSaved } from '../figures.ts';
import { handoverTimes } from '../fleet/handovers.ts';
import { agentStatus, untilWhole } from '../fleet/pool.ts';
import { latestContents, replicaEquals } from '../fleet/replicas.ts';
import { requireCaughtUp } from '../watch/audience.ts';
import { type Latency, latencyOf } from '../watch/latency.ts';
import type { Phase } from '../workload/phases.ts';
import { type Bytes, bytesBetween, bytesTo, type Reading } from './bytes.ts';
import { peakOf, sample } from './peaks.ts';
import type { Stage } from './stage.ts';

export interface PhaseFigures extends Bytes {
  readonly name: string;
  /** From the first change until all had settled. */
  readonly ms: number;
  /** As one watcher gets them. */
  readonly events: number;
  /** Each side's busiest second. */
  readonly peak: Pick<Bytes, 'native' | 'rockpool' | 'saved'>;
  /** How often the feed passed from one invocation to the next. */
  readonly handovers: number;
}

export interface TrafficFigures {
  readonly nodes: number;
  readonly phases: readonly PhaseFigures[];
  /** At the followers, or at the leader of a pool of one. */
  readonly latency: Latency;
  readonly replicas: { readonly objects: number; readonly unequal: readonly string[] };
}

const QUIET_MS = 1000;

function read({ audience, signal }: Stage): Promise<Reading[]> {
  return Promise.all(
    audience.seats.map(async ({ node, nativeUplink }) => {
      const counters = { uplink: node.uplink.traffic(), nativeUplink: nativeUplink.traffic() };
      const { reads, replica } = await agentStatus(node, signal);
      return { ...counters, upstreamReads: reads.upstream, fresh: replica.fresh };
    }),
  );
}

type Counters = Record<'native' | 'cloud' | 'all', number>;

function countersOf({ audience: { seats } }: Stage): Counters {
  const ours = seats.map(({ node }) => node.uplink.traffic());
  const theirs = seats.map(({ nativeUplink }) => nativeUplink.traffic());
  const cloud = bytesTo(ours, 'broker', 'cloud');
  return { native: bytesTo(theirs, 'api-server'), cloud, all: cloud + bytesTo(ours, 'api-server') };
}

/** Waits until the controller has made the right slices, and every watcher has them. */
export async function settle({ audience, workload, signal }: Stage): Promise<void> {
  // The slices are listed only in a lull, since parsing them would delay the events that are being timed.
  await sleep(QUIET_MS, signal);
  const check = async (): Promise<void> => {
    requireCaughtUp(audience, QUIET_MS);
    await workload.apps.requireSlices(signal);
    requireCaughtUp(audience, QUIET_MS);
  };
  await waitFor('the workload to settle', check, { signal });
}

async function measurePhase(stage: Stage, { name, summary, prepare, run }: Phase): Promise<PhaseFigures> {
  const { audience, progress, signal } = stage;
  if (prepare) {
    progress(`Making the pods for ${name}`);
    await prepare(signal);
    await settle(stage);
  }
  progress(`Measuring ${name}: ${summary}`);
  const [before, start, seen] = [await read(stage), monotonicNow(), audience.direct.arrivals.size];
  const startedAt = Date.now();
  using sampling = new Scope(signal);
  const sampled = sample(() => countersOf(stage), sampling.signal);
  await run(signal);
  await settle(stage);
  sampling.abort();
  const [ms, samples, bytes] = [monotonicNow() - start, await sampled, bytesBetween(before, await read(stage))];

  const busiest = (side: keyof Counters): number =>
    peakOf(samples.map(({ at, value }) => ({ at, total: value[side] })));
  const [native, rockpool] = [busiest('native'), busiest(bytes.passedThrough ? 'all' : 'cloud')];
  return {
    ...{ name, ms, ...bytes },
    events: audience.direct.arrivals.size - seen,
    peak: { native, rockpool, saved: shareSaved(rockpool, native) },
    handovers: (await handoverTimes(stage.fleet)).filter((time) => time >= startedAt).length,
  };
}

export async function compareReplicas({ fleet, audience, signal }: Stage): Promise<TrafficFigures['replicas']> {
  const expected = await latestContents(fleet.admin, signal);
  const unequal: string[] = [];
  for (const { node, connection } of audience.seats) {
    if (!(await replicaEquals(connection, expected, signal))) unequal.push(node.name);
  }
  return { objects: expected.objects, unequal };
}

export async function measureTraffic(stage: Stage): Promise<TrafficFigures> {
  const { fleet, audience, workload, signal } = stage;
  const { direct, seats } = audience;
  const leader = await untilWhole(fleet, signal);
  const phases: PhaseFigures[] = [];
  for (const phase of workload.phases) phases.push(await measurePhase(stage, phase));

  const timed = seats.filter(({ node }) => node !== leader || seats.length === 1);
  const latency = latencyOf(
    direct,
    timed.map(({ throughAgent }) => throughAgent),
  );
  return { nodes: seats.length, phases, latency, replicas: await compareReplicas(stage) };
}
