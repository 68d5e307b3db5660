// Grows the cluster to a size, and measures what that costs one agent.
import { KubeClient, type KubeConnection, requireSuccess } from '../../../lib/kube/client.ts';
import { collectionPath, ENDPOINT_SLICES } from '../../../lib/kube/resources.ts';
import { monotonicNow, sleep } from '../../../lib/runtime/tasks.ts';
import { waitFor } from '../../../local/cluster/wait.ts';
import type { DevNode } from '../../../local/fleet/dev-fleet.ts';
import type { Run } from '../../benchmark.ts';
import { spreadOf } from '../../figures.ts';
import { untilWhole } from '../../fleet/pool.ts';
import { paced } from '../../tasks.ts';
import type { Watcher } from '../../watch/watcher.ts';
import { agentUsage, MEGABYTE } from '../usage.ts';
import type { Source } from './source.ts';

const ADD_EVERY_MS = 10;
const CHANGES = { count: 1000, everyMs: 15 };
/** Slices, and about what a replica keeps of its past. On a busy machine the source waits for the watcher. */
const MOST_AHEAD = 140;
const LISTS = 3;
const SETTLE_MS = 3000;
const CATCH_UP_MS = 300_000;

export interface Rig extends Run {
  readonly node: DevNode;
  readonly source: Source;
  readonly asKubeProxy: KubeConnection;
  /** Through the agent, and never behind for long. */
  readonly watcher: Watcher;
}

export interface SizeFigures {
  readonly services: number;
  /** The list of EndpointSlices. */
  readonly listMb: number;
  /** Once it has taken in the Services and the changes, and served the lists. */
  readonly residentMb: number;
  readonly privateMb: number;
  readonly peakMb: number;
  /** The agent's CPU time for each Service that this step added, and then for each change of a slice. */
  readonly addMs: number;
  readonly changeMs: number;
  /** The median, by the clock. */
  readonly listMs: number;
}

async function untilCaughtUp({ watcher, source, signal }: Rig): Promise<void> {
  const check = async (): Promise<void> => {
    if (!watcher.arrivals.has(source.version)) throw new Error(`${watcher.name} is behind`);
  };
  await waitFor('the last event to arrive', check, { signal, timeoutMs: CATCH_UP_MS });
}

/** Gives the agent's CPU time for each act. */
async function repeat(rig: Rig, count: number, everyMs: number, act: () => void): Promise<number> {
  const before = await agentUsage(rig.node);
  const versions: string[] = [];
  const isFarAhead = (): boolean => {
    const version = versions.at(-MOST_AHEAD);
    return version !== undefined && !rig.watcher.arrivals.has(version);
  };
  const actInTurn = async (_: unknown, signal: AbortSignal): Promise<void> => {
    while (isFarAhead() && !signal.aborted) await sleep(everyMs * 10, signal);
    act();
    versions.push(rig.source.version);
  };
  await paced(Array.from({ length: count }), everyMs, actInTurn, rig.signal);
  await untilCaughtUp(rig);
  return ((await agentUsage(rig.node)).cpuMs - before.cpuMs) / count;
}

export function changeSlices(rig: Rig): Promise<number> {
  return repeat(rig, CHANGES.count, CHANGES.everyMs, () => rig.source.changeSlice());
}

async function timeList({ asKubeProxy, signal }: Rig): Promise<{ ms: number; bytes: number }> {
  using client = KubeClient.connect(asKubeProxy, 'kube-proxy');
  const [path, start] = [`${collectionPath(ENDPOINT_SLICES)}?resourceVersion=0`, monotonicNow()];
  const { headers, body } = await requireSuccess(await client.transport({ method: 'GET', path, signal }));
  if (headers['rockpool-source'] !== 'replica') throw new Error('a list did not come from the replica');
  let bytes = 0;
  for await (const chunk of body) bytes += chunk.length;
  return { ms: monotonicNow() - start, bytes };
}

export async function growTo(rig: Rig, services: number): Promise<SizeFigures> {
  const { fleet, node, source, progress, signal } = rig;
  progress(`Growing to ${services} Services`);
  const addMs = await repeat(rig, services - source.services, ADD_EVERY_MS, () => source.addService());
  const changeMs = await changeSlices(rig);
  await untilWhole(fleet, signal);
  const lists: { ms: number; bytes: number }[] = [];
  while (lists.length < LISTS) lists.push(await timeList(rig));
  await sleep(SETTLE_MS, signal);
  const { residentMb, privateMb, peakMb } = await agentUsage(node);
  const listMb = Math.min(...lists.map(({ bytes }) => bytes)) / MEGABYTE;
  return {
    services,
    listMb,
    residentMb,
    privateMb,
    peakMb,
    addMs,
    changeMs,
    listMs: spreadOf(lists.map(({ ms }) => ms)).p50,
  };
}
