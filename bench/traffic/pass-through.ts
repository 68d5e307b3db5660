// Times a request that the agent passes to the API server, against the same request over the same uplink without it.
import { buffer } from 'node:stream/consumers';
import { KubeClient, requireSuccess } from '../../lib/kube/client.ts';
import type { Transport } from '../../lib/net/http.ts';
import { monotonicNow, Scope } from '../../lib/runtime/tasks.ts';
import type { DevNode } from '../../local/fleet/dev-fleet.ts';
import { type Spread, spreadOf } from '../figures.ts';
import { USER_AGENT } from '../fleet/pool.ts';

const WARM_UP = 1000;
const REQUESTS = 2000;

/** In milliseconds, until the last byte of the answer. */
export interface PassThrough {
  readonly requests: number;
  readonly direct: Spread;
  readonly throughAgent: Spread;
  /** The difference of the two medians. */
  readonly added: number;
}

/** kubelet's read of its own Node, which the agent also records for use offline. */
export async function measurePassThrough(node: DevNode, signal: AbortSignal): Promise<PassThrough> {
  using apiServer = KubeClient.connect(node.directConnection, USER_AGENT, node.uplink.dial);
  using agent = KubeClient.connect(node.connection, USER_AGENT);
  const ways = { direct: apiServer.transport, throughAgent: agent.transport };
  const time = async (transport: Transport): Promise<number> => {
    using request = new Scope(signal);
    const call = { method: 'GET', path: `/api/v1/nodes/${node.name}`, headers: { accept: 'application/json' } };
    const start = monotonicNow();
    const { headers, body } = await requireSuccess(await transport({ ...call, signal: request.signal }));
    await buffer(body);
    if (headers['rockpool-source']) throw new Error(`${node.name} did not pass the request through`);
    return monotonicNow() - start;
  };
  const rounds: { direct: number; throughAgent: number }[] = [];
  while (rounds.length < WARM_UP + REQUESTS) {
    rounds.push({ direct: await time(ways.direct), throughAgent: await time(ways.throughAgent) });
  }
  const spread = (way: keyof typeof ways): Spread => spreadOf(rounds.slice(WARM_UP).map((round) => round[way]));
  const [direct, throughAgent] = [spread('direct'), spread('throughAgent')];
  return { requests: REQUESTS, direct, throughAgent, added: throughAgent.p50 - direct.p50 };
}
