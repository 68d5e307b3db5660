// The network's figures as text, and against their targets.
import { z } from 'zod';
import { table } from '../../cli/output.ts';
import { atLeast, atMost, type Check } from '../checks.ts';
import { spreadOf, written } from '../figures.ts';

const FAILOVER_MS = 3000;
const THROUGHPUT_SHARE = 0.95;
const MAP_MS = 1000;

export const networkFiguresSchema = z.object({
  wireguard: z.enum(['kernel', 'wireguard-go']),
  failover: z.array(z.object({ gateway: z.string(), ms: z.array(z.number()) })),
  /** In Mbit/s. Those of a round were measured one straight after the other. `steered` is by hand, and tuned. */
  throughput: z.array(z.object({ rockpool: z.number(), byHand: z.number(), steered: z.number() })),
  map: z.object({ pools: z.number(), peers: z.number(), routes: z.number(), ms: z.array(z.number()) }),
});
export type NetworkFigures = z.infer<typeof networkFiguresSchema>;

/** The machine's speed drifts, so each round is held only against its neighbour. */
function shareOf(throughput: NetworkFigures['throughput'], baseline: 'byHand' | 'steered'): number {
  return spreadOf(throughput.map((round) => (round[baseline] > 0 ? round.rockpool / round[baseline] : 0))).p50;
}

/** Of times, the slowest round counts. */
export function checkNetwork(figures: NetworkFigures): Check[] {
  const { failover, map } = figures;
  return [
    ...failover.map(({ gateway, ms }) => atMost(`failover (${gateway})`, spreadOf(ms).max, FAILOVER_MS, 'ms')),
    atLeast('throughput, of that by hand', shareOf(figures.throughput, 'byHand'), THROUGHPUT_SHARE, 'share'),
    atMost(`a map of ${map.pools} pools`, spreadOf(map.ms).max, MAP_MS, 'ms'),
  ];
}

export function describeNetwork({ wireguard, failover, throughput, map }: NetworkFigures): string {
  const times = (ms: readonly number[]): string => ms.map((each) => written(each, 'ms')).join(', ');
  const speeds = (rates: readonly number[]): string[] =>
    [Math.min(...rates), spreadOf(rates).p50, Math.max(...rates)].map((rate) => written(rate, 'count'));
  const baseline = (name: 'byHand' | 'steered'): string[] => [
    ...speeds(throughput.map((round) => round[name])),
    written(shareOf(throughput, name), 'share'),
  ];
  const size = `${map.pools} pools, with ${map.peers} WireGuard peers and ${written(map.routes, 'count')} routes`;
  return [
    "From a power cut of the active gateway until a worker's pod is answered again:",
    table(
      ['GATEWAY', 'EACH ROUND'],
      failover.map(({ gateway, ms }) => [gateway, times(ms)]),
    ),
    `Mbit/s from pod to pod, over VXLAN, WireGuard (${wireguard}) and VXLAN, in ${throughput.length} rounds each:`,
    table(
      ['SET UP', 'SLOWEST', 'MEDIAN', 'FASTEST', "ROCKPOOL'S SHARE"],
      [
        ['by Rockpool', ...speeds(throughput.map(({ rockpool }) => rockpool)), ''],
        ['by hand', ...baseline('byHand')],
        ['by hand, with packet steering', ...baseline('steered')],
      ],
    ),
    `Until a gateway has applied a map of ${size}: ${times(map.ms)}`,
  ].join('\n\n');
}
