// Notices pools that have stopped reporting. Silence starts no Lambda and no schedule runs more than once a minute, so
// this rides in the cluster's feed shift, which is running anyway. It only asks for a check, and concludes nothing.
import { timingFor } from '../../lib/protocol/timing.ts';
import { batchesOf } from '../../lib/runtime/lists.ts';
import { forEachLimited, sleep } from '../../lib/runtime/tasks.ts';
import type { InternalEvent } from '../events.ts';
import type { Platform } from '../platform/ports.ts';
import { type Cluster, poolKey } from '../registry/items.ts';
import { LEASES, leaderAt, STATES } from './items.ts';

/** So that a carrier's outage is shared among invocations. */
const POOLS_PER_CHECK = 25;

/** Asks for a check of each pool that has no leader, and is not yet known to be dark. */
async function lookForSilence({ table, events, now: clock }: Platform, { name }: Cluster): Promise<void> {
  const prefix = poolKey(name, '');
  const now = clock();
  const lapsed = (await table.query(LEASES, { prefix })).filter(({ value }) => leaderAt(value, now) === undefined);
  const silent: string[] = [];
  await forEachLimited(lapsed, 16, async ({ key }) => {
    const nodes = (await table.get(STATES, key))?.value.current.nodes;
    if (nodes?.some(({ state }) => state !== 'dark')) silent.push(key.slice(prefix.length));
  });
  const checks = batchesOf(silent, POOLS_PER_CHECK).map(
    (pools): InternalEvent => ({ type: 'SweepDue', detail: { clusters: [name], silent: pools } }),
  );
  if (checks.length > 0) await events.put(checks);
}

/** A lease runs out 25 s after the last report, so a look every 10 s finds a dark pool within 35 s. */
export async function keepLookout(
  platform: Platform,
  cluster: Cluster,
  signal: AbortSignal,
  pause: (ms: number, signal: AbortSignal) => Promise<unknown> = sleep,
): Promise<void> {
  while (!signal.aborted) {
    await lookForSilence(platform, cluster).catch((err: unknown) =>
      platform.log.warn({ cluster: cluster.name, err }, 'could not look for silent pools'),
    );
    await pause(timingFor(cluster.graceSeconds).report, signal);
  }
}
