// The agent as Prometheus metrics. Names and labels are a compatibility promise, and docs/monitoring.md lists them.
import { DOCTOR_VERDICTS } from '../../lib/protocol/notes/doctor.ts';
import type { Note } from '../../lib/protocol/notes/note.ts';
import type { Role } from '../pool/election.ts';
import type { ReportCounts } from '../pool/reporter.ts';
import { metric, type Sample } from './exposition.ts';
import { type HealthFacts, readinessOf } from './health.ts';
import type { Tally } from './served.ts';
import { DESTINATIONS, type Traffic } from './traffic.ts';

export interface Snapshot {
  readonly status: HealthFacts & { readonly node: string; readonly outbox: number };
  readonly note: Note;
  readonly cacheAgeMs: number | undefined;
  readonly tallies: readonly Tally[];
  readonly spared: number;
  readonly traffic: Pick<Traffic, 'uplink'>;
  readonly reports: ReportCounts | undefined;
}

const ROLES: readonly Role[] = ['leader', 'follower', 'doubting', 'alone'];

const own: typeof metric = (name, help, values) => metric(`rockpool_agent_${name}`, help, values);
const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : Math.round(ms) / 1000);

function ofBytes({ tallies, spared, traffic }: Snapshot): string[] {
  const served = tallies.flatMap(({ client, resource, bytes }) =>
    Object.entries(bytes).map(([source, value]): Sample => [{ client, resource, source }, value]),
  );
  const requests = tallies.map(({ client, resource, requests }): Sample => [{ client, resource }, requests]);
  const carried = DESTINATIONS.flatMap((destination) =>
    Object.entries(traffic.uplink(destination)).map(
      ([direction, value]): Sample => [{ destination, direction }, value],
    ),
  );
  return [
    own('served_bytes_total', "The answers to this node's clients, with their headers.", served),
    own('requests_total', "The requests of this node's clients that have had an answer.", requests),
    own('uplink_bytes_total', "What has left and reached the agent's sockets to the outside, TLS included.", carried),
    own(
      'spared_bytes_total',
      'An estimate of what clients would have fetched over the uplink, but for the replica.',
      spared,
    ),
  ];
}

function ofStore({ status: { replica, store, outbox }, cacheAgeMs }: Snapshot): string[] {
  return [
    own('replica_age_seconds', 'Since the replica was last known to lack nothing.', seconds(replica.ageMs)),
    own(
      'cache_age_seconds',
      'Since the cache last heard from the API server. It is 0 while that is in reach.',
      seconds(cacheAgeMs),
    ),
    own('cache_bytes', 'The answers that are kept for offline use.', store.cacheBytes),
    own('store_damaged', '1 if the store has been found damaged since the agent started.', store.damaged),
    own('outbox_writes', 'The writes that are still owed to the API server.', outbox),
  ];
}

function ofPool({ status: { pool }, reports }: Snapshot): string[] {
  const byLabel = (label: string, counts: Readonly<Record<string, number>> = {}): Sample[] =>
    Object.entries(counts).map(([key, value]) => [{ [label]: key }, value]);
  return [
    own(
      'role',
      "1 for this node's role in its pool.",
      ROLES.map((role) => [{ role }, pool && pool.role === role]),
    ),
    own('epoch', 'How many times the pool has been given a leader.', pool?.epoch),
    own('peers', 'The other members in sight on the LAN.', pool?.peers.length),
    own('cloud_connected', '1 while it has a connection to the broker.', pool?.cloud),
    own('leader_changes_total', 'The new leaders that this node has seen take over.', reports?.leaderChanges),
    own('elections_won_total', 'The times that this node has been given the lease.', reports?.electionsWon),
    own('reports_total', 'Its reports to the cloud.', byLabel('type', reports?.sent)),
    own(
      'relayed_heartbeats_total',
      'Those that it has signed for itself, and carried for others.',
      byLabel('part', reports?.beats),
    ),
  ];
}

export function renderMetrics(snapshot: Snapshot): string {
  const { status, note } = snapshot;
  const { agent: version = '', kubelet = '' } = note.versions ?? {};
  const who = { node: status.node, pool: status.pool?.name ?? '', version, kubelet };
  const checks = readinessOf(status).map(({ name, fault }): Sample => [{ check: name }, !fault]);
  const verdicts = DOCTOR_VERDICTS.map(
    (verdict): Sample => [{ verdict }, note.doctor && note.doctor.verdict === verdict],
  );
  const { user, system } = process.cpuUsage();
  return [
    own('info', 'Who this is, and what it runs.', [[who, 1]]),
    own('healthy', '1 if the check of /readyz finds nothing amiss.', checks),
    own('doctor_verdict', '1 for the latest answer to whether it would survive a reboot with no uplink.', verdicts),
    ...ofBytes(snapshot),
    ...ofStore(snapshot),
    ...ofPool(snapshot),
    metric('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()),
    metric('process_cpu_seconds_total', 'User and system processor time.', (user + system) / 1e6),
    metric('process_start_time_seconds', "By the node's clock.", Math.round(performance.timeOrigin / 1000)),
  ].join('');
}
