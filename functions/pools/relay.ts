// Does on the API server what a cut-off or metered node's kubelet would have done.
import { ignoreNotFound, type KubeClient } from '../../lib/kube/client.ts';
import { NODE_LEASES_PATH, NODES_PATH } from '../../lib/kube/resources.ts';
import type { Beat } from '../../lib/protocol/beat.ts';
import { nodeSchema } from './node-marks.ts';

/** Returns whether there was a Lease to renew. */
export async function relayBeat(
  client: KubeClient,
  beat: Pick<Beat, 'node' | 'ready'>,
  now: number,
  signal: AbortSignal,
): Promise<boolean> {
  const time = new Date(now).toISOString();
  const renewal = { spec: { renewTime: time.replace('Z', '000Z') } };
  const lease = await client
    .patch(`${NODE_LEASES_PATH}/${beat.node}`, 'merge', renewal, { signal })
    .catch(ignoreNotFound);
  if (beat.ready !== undefined) await relayReadiness(client, beat.node, beat.ready, time, signal);
  return lease !== undefined;
}

/** A Lease keeps a node Ready, but does not bring back one that Kubernetes has given up on. */
async function relayReadiness(
  client: KubeClient,
  name: string,
  ready: boolean,
  time: string,
  signal: AbortSignal,
): Promise<void> {
  const path = `${NODES_PATH}/${name}`;
  const node = await client.find(path, nodeSchema, { signal });
  const status = ready ? 'True' : 'False';
  if (!node || node.status.conditions.some((held) => held.type === 'Ready' && held.status === status)) return;
  const condition = {
    type: 'Ready',
    status,
    reason: ready ? 'KubeletReady' : 'KubeletNotReady',
    message: "kubelet's status, relayed by Rockpool",
    lastHeartbeatTime: time,
    lastTransitionTime: time,
  };
  await client.patch(`${path}/status`, 'strategic', { status: { conditions: [condition] } }, { signal });
}
