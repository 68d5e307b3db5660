// One invocation's turn at feeding one cluster: from taking the lease until a successor takes it.
import type { KubeClient } from '../../lib/kube/client.ts';
import { compareVersions } from '../../lib/kube/object.ts';
import { timingFor } from '../../lib/protocol/timing.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, monotonicNow, runTogether, sleep } from '../../lib/runtime/tasks.ts';
import type { Platform } from '../platform/ports.ts';
import { ClusterAccess } from '../registry/cluster-access.ts';
import type { Cluster } from '../registry/items.ts';
import { ClusterWatch, listCollection } from './cluster-watch.ts';
import { FeedLog } from './log.ts';
import { RelievedError, ShiftLease } from './shift-lease.ts';
import { FeedWriter, type ShiftContext } from './writer.ts';

/** Entries are at least this far apart, so that rapid changes share a message and its signature. */
const ENTRY_INTERVAL_MS = 200;
/** A lone change waits this long for those that it causes, such as a Service's slice. */
const GATHER_MS = 25;

export async function runShift(platform: Platform, cluster: Cluster, id: string, signal: AbortSignal): Promise<void> {
  const lease = new ShiftLease(platform, cluster, id);
  const log = new FeedLog(platform, cluster.uid);
  // Each attempt reads secrets and the checkpoint, which is billed. The pauses stay shorter than the lease.
  const backoff = new Backoff(100, 2 * timingFor(cluster.graceSeconds).report);
  try {
    while (!signal.aborted) {
      try {
        // Secrets are read anew for each attempt, in case the last one failed for old credentials.
        const access = new ClusterAccess(platform);
        const context = { platform, cluster, lease, log, key: await access.signingKey(cluster) };
        await feed(context, await access.client(cluster), () => backoff.reset(), signal);
      } catch (err) {
        if (err instanceof RelievedError) throw err;
        if (signal.aborted) break;
        platform.log.warn({ cluster: cluster.name, err }, 'the feed was interrupted');
        await recordFailure(lease, err);
        await backoff.wait(signal);
      }
    }
    await lease.release();
  } catch (error) {
    if (!(error instanceof RelievedError)) throw error;
    platform.log.info({ cluster: cluster.name }, 'a successor has taken the feed');
  }
}

/** The table may be what failed. A shift that ended for that would leave the feed stopped until the next dispatch. */
async function recordFailure(lease: ShiftLease, failure: unknown): Promise<void> {
  try {
    await lease.take();
    await lease.record({ error: messageOf(failure).slice(0, 500) });
  } catch (error) {
    if (error instanceof RelievedError) throw error;
  }
}

async function feed(
  context: ShiftContext,
  client: KubeClient,
  confirmed: () => void,
  signal: AbortSignal,
): Promise<void> {
  const { platform, cluster, lease } = context;
  const stored = await lease.read();
  const resumed = await FeedWriter.resume(context, stored);
  // The slow part comes before the lease, while the previous shift is still at work, so the feed never pauses.
  await lease.take();
  const writer = resumed ?? (await startAfresh(context, client, signal));
  const cursors = writer.state.versions.map((version, index) => {
    const bookmark = resumed && stored.cursors?.[index];
    return bookmark && compareVersions(bookmark, version) > 0 ? bookmark : version;
  });
  const watch = new ClusterWatch(client, cluster.resources, cursors, timingFor(cluster.graceSeconds), platform.now);

  const checkpoint = async (): Promise<void> => {
    if (resumed && writer.entry.seq !== stored.checkpoint?.seq)
      await lease.record({ checkpoint: await writer.checkpoint() });
  };
  const publish = async (until: AbortSignal): Promise<void> => {
    let lastEntryAt = Number.NEGATIVE_INFINITY;
    while (await watch.changed.until(() => watch.hasNews, until)) {
      await sleep(Math.max(GATHER_MS, lastEntryAt + ENTRY_INTERVAL_MS - monotonicNow()), until);
      if (until.aborted) return;
      const { observations, confirmation } = watch.take();
      if (observations.length > 0) lastEntryAt = monotonicNow();
      await writer.write(observations);
      if (!confirmation) continue;
      const head = { seq: writer.entry.seq, digest: writer.entry.digest, confirmedAt: confirmation.confirmedAt };
      await lease.record({ head, cursors: confirmation.cursors, error: undefined });
      confirmed();
    }
  };
  await runTogether([checkpoint, publish, (until) => watch.run(until)], signal);
}

async function startAfresh(context: ShiftContext, client: KubeClient, signal: AbortSignal): Promise<FeedWriter> {
  const listedAt = context.platform.now();
  const listings = await Promise.all(
    context.cluster.resources.map(async (resource, collection) => ({
      collection,
      ...(await listCollection(client, resource, signal)),
    })),
  );
  return FeedWriter.restart(context, listings, listedAt);
}
