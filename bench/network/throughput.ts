// One TCP stream between pods on two pools' workers: through Rockpool's tunnels, and through their twins made by hand.
import { z } from 'zod';
import { TUNNEL_LINK } from '../../edge-agent/network/names.ts';
import { waitFor } from '../../local/cluster/wait.ts';
import { Rig } from '../../local/lab/network-rig.ts';
import { connectByHand, steerByHand } from './by-hand.ts';
import type { NetworkFigures } from './report.ts';

/** Many short rounds, so that other work on the machine falls on all alike. */
const ROUNDS = 20;
const POOLS = { hub: { public: true, nodes: [{}, {}] }, shop: { nodes: [{}, {}] } };

const resultSchema = z.object({ end: z.object({ sum_received: z.object({ bits_per_second: z.number() }) }) });

/** Gives the means to run a round, in Mbit/s. */
async function meterOn(rig: Rig, signal: AbortSignal): Promise<() => Promise<number>> {
  const [from, to] = [rig.node('shop-2'), rig.node('hub-2')];
  await to.pod.sh('iperf3 --server --daemon');
  await waitFor('the network', () => from.pod.sh(`ping -c 1 -W 1 ${to.podAddress}`), { signal });
  const round = async (): Promise<number> => {
    const output = await from.pod.run(['iperf3', '--client', to.podAddress, '--time', '1', '--json']);
    return resultSchema.parse(JSON.parse(output)).end.sum_received.bits_per_second / 1e6;
  };
  // The first finds the path's MTU and grows the buffers, and does not count.
  await waitFor('iperf3', round, { signal });
  return round;
}

export async function measureThroughput(
  signal: AbortSignal,
): Promise<Pick<NetworkFigures, 'throughput' | 'wireguard'>> {
  await using ours = await Rig.start({ name: 'bench-throughput', pools: POOLS });
  await using theirs = await Rig.start({ name: 'bench-by-hand', pools: POOLS });
  await using tuned = await Rig.start({ name: 'bench-steered', pools: POOLS });
  // With one gateway in each pool, the second node is sure to be a worker.
  ours.publish((map) => ({
    ...map,
    gateways: map.gateways.slice(0, 1),
    remotes: map.remotes.map((remote) => ({ ...remote, gateways: remote.gateways.slice(0, 1) })),
  }));
  await ours.startAgents();
  for (const rig of [theirs, tuned]) await connectByHand(rig, 'hub', 'shop');
  await steerByHand([tuned.node('hub-1'), tuned.node('shop-1')]);
  const meters = {
    rockpool: await meterOn(ours, signal),
    byHand: await meterOn(theirs, signal),
    steered: await meterOn(tuned, signal),
  };

  const throughput: NetworkFigures['throughput'] = [];
  const order: (keyof typeof meters)[] = ['byHand', 'rockpool', 'steered'];
  while (throughput.length < ROUNDS) {
    signal.throwIfAborted();
    const round = { rockpool: 0, byHand: 0, steered: 0 };
    for (const setUp of order.reverse()) round[setUp] = await meters[setUp]();
    throughput.push(round);
  }
  const isInKernel = (await ours.node('hub-1').host.sh('ip link show type wireguard')).includes(TUNNEL_LINK);
  return { throughput, wireguard: isInKernel ? 'kernel' : 'wireguard-go' };
}
