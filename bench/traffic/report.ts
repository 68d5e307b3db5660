// The traffic figures as text, and against their targets.
import { table } from '../../cli/output.ts';
import { atLeast, atMost, type Check } from '../checks.ts';
import { sum, written } from '../figures.ts';
import type { TrafficFigures } from './measure.ts';
import type { PassThrough } from './pass-through.ts';

export interface RunFigures extends TrafficFigures {
  readonly passThrough: PassThrough;
}

export const TARGET_NODES = 10;
const TARGET_SAVED = { anyPool: 0.9, tenNodes: 0.99 };
const TARGET_P99_MS = 500;
const TARGET_ADDED_MS = 1;

export function checkBytes({ nodes, phases }: RunFigures): Check[] {
  const target = nodes >= TARGET_NODES ? TARGET_SAVED.tenNodes : TARGET_SAVED.anyPool;
  return phases.flatMap(({ name, saved, peak }) => [
    atLeast(`bytes saved in ${name}`, saved, target, 'share'),
    atLeast(`bytes saved in the peak second of ${name}`, peak.saved, target, 'share'),
  ]);
}

export function checkLatency({ phases, latency, passThrough }: RunFigures): Check[] {
  return [
    atMost('latency at p99', latency.p99, TARGET_P99_MS, 'ms'),
    atLeast("the feed's handovers meanwhile", sum(phases.map(({ handovers }) => handovers)), 1, 'count'),
    atMost('time added to a request at p50', passThrough.added, TARGET_ADDED_MS, 'ms'),
  ];
}

export function checkReplicas({ latency, replicas }: RunFigures): Check[] {
  return [
    atMost('unmatched events', latency.unmatched, 0, 'count'),
    atMost('replicas that differ', replicas.unequal.length, 0, 'count'),
  ];
}

function describePeaks({ phases }: TrafficFigures): string {
  const rows = phases.map(({ name, peak: { native, rockpool, saved } }) => [
    ...[name, written(native, 'count'), written(rockpool, 'count'), written(saved, 'share')],
  ]);
  return table(['PEAK SECOND', 'NATIVE', 'ROCKPOOL', 'SAVED'], rows);
}

function describeBytes(figures: TrafficFigures): string[] {
  const { nodes, phases } = figures;
  const header = ['PHASE', 'TOOK', 'EVENTS', 'NATIVE', 'ROCKPOOL', 'SAVED', 'VS ONE NODE', 'API SERVER', 'AT WORST'];
  const rows = phases.map((phase) => [
    phase.name,
    written(phase.ms, 'ms'),
    ...[phase.events, phase.native, phase.rockpool].map((count) => written(count, 'count')),
    ...[phase.saved, phase.savedAgainstOneNode].map((share) => written(share, 'share')),
    written(phase.apiServer, 'count'),
    written(phase.savedAtWorst, 'share'),
  ]);
  const passed = phases.filter(({ passedThrough }) => passedThrough).map(({ name }) => name);
  return [
    `Bytes on the uplinks of ${nodes === 1 ? 'one node' : `${nodes} nodes`}, both ways, TLS included:`,
    '',
    table(header, rows),
    '',
    describePeaks(figures),
    '',
    "NATIVE is kube-proxy's two protobuf watches, really opened for each node. ROCKPOOL is all traffic with the broker",
    "and the cloud. VS ONE NODE is the saving of the whole pool against one node's native bytes. API SERVER is the rest",
    'of the uplinks, such as Leases, and AT WORST is the saving if all of that is charged to Rockpool too.',
    passed.length === 0
      ? 'No agent passed a read of Services or EndpointSlices to the API server.'
      : `Reads were passed to the API server in ${passed.join(' and ')}, so there ROCKPOOL includes API SERVER.`,
  ];
}

export function describeTraffic(figures: RunFigures): string {
  const { nodes, latency, replicas, passThrough } = figures;
  const [direct, throughAgent] = [passThrough.direct, passThrough.throughAgent].map(({ p50 }) => written(p50, 'ms'));
  const spread = (['p50', 'p99', 'max'] as const).map((rank) => `${rank} ${written(latency[rank], 'ms')}`).join(', ');
  const samples = `${written(latency.samples, 'count')} events, ${written(latency.unmatched, 'count')} unmatched`;
  return [
    ...describeBytes(figures),
    '',
    `From the API server to a watcher on ${nodes === 1 ? 'the node' : 'a follower'}: ${spread} (${samples}).`,
    `A read of one Node took ${direct} at p50 without the agent, and ${throughAgent} through it.`,
    replicas.unequal.length === 0
      ? `Every replica ended equal to the API server's ${replicas.objects} objects.`
      : `These replicas ended unequal to the API server: ${replicas.unequal.join(', ')}.`,
  ].join('\n');
}
