// Counts what a pool spends on its uplinks while it catches up.
import type { DevNode } from '../../local/fleet/dev-fleet.ts';
import type { Run } from '../benchmark.ts';
import { sum } from '../figures.ts';
import { agentStatus, nodesOf } from '../fleet/pool.ts';
import { bytesTo } from '../traffic/bytes.ts';

/** Both ways, from the fault's end until the pool has settled. */
export interface Spent {
  /** With the broker and the cloud, by all the nodes: handshakes, reports and the feed. */
  readonly cloud: number;
  /** Of that, by the node that spent the most. */
  readonly busiestNode: number;
  readonly apiServer: number;
  readonly snapshotsFromCloud: number;
  /** Reads of Services and EndpointSlices that went to the API server. */
  readonly passedThrough: number;
}

/** `restarted` is off meanwhile or starts anew, so it is not asked for its counts beforehand. */
export async function spentOn(run: Run, restarted: DevNode | undefined, work: () => Promise<unknown>): Promise<Spent> {
  const nodes = nodesOf(run.fleet);
  const counts = async (among: readonly DevNode[]): Promise<{ snapshots: number; reads: number }> => {
    const running = among.filter(({ agentPid }) => agentPid !== undefined);
    const statuses = await Promise.all(running.map((node) => agentStatus(node, run.signal)));
    return {
      snapshots: sum(statuses.map(({ pool }) => pool.snapshots.fromCloud)),
      reads: sum(statuses.map(({ reads }) => reads.upstream)),
    };
  };
  const earlier = await counts(nodes.filter((node) => node !== restarted));
  const before = nodes.map(({ uplink }) => uplink.traffic());
  await work();
  const after = nodes.map(({ uplink }) => uplink.traffic());
  const later = await counts(nodes);
  const toCloud = after.map(
    (traffic, index) =>
      bytesTo([traffic], 'broker', 'cloud') - bytesTo(before.slice(index, index + 1), 'broker', 'cloud'),
  );
  return {
    cloud: sum(toCloud),
    busiestNode: Math.max(...toCloud),
    apiServer: bytesTo(after, 'api-server') - bytesTo(before, 'api-server'),
    snapshotsFromCloud: later.snapshots - earlier.snapshots,
    passedThrough: later.reads - earlier.reads,
  };
}
