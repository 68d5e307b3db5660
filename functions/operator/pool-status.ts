// One pool's status, from the items that are kept about it.
import { isLive, type PagedPool } from '../../lib/operator/status.ts';
import type { Note } from '../../lib/protocol/notes/note.ts';
import { notesOf, type ParsedNotes } from '../notes/read.ts';
import { leaderAt, type PoolLease, type PoolStates } from '../pools/items.ts';
import { byName, isoTime } from '../registry/views.ts';
import { usageOf } from '../usage/view.ts';
import type { PoolNetwork } from './network-status.ts';
import type { BoardItem, PoolOutline } from './status-items.ts';

interface Stored {
  readonly lease: PoolLease;
  readonly states?: PoolStates;
  readonly notes?: BoardItem;
  readonly network?: PoolNetwork;
}

const UNSEEN = 'the cloud has not yet seen a heartbeat from its kubelet';
const UNPROVEN = 'no Node of that name has vouched for this device yet';

export function poolStatus(
  pool: PoolOutline,
  { lease, states, notes, network }: Stored,
  now: number,
  parsed?: ParsedNotes,
): PagedPool {
  const leader = leaderAt(lease, now) ?? null;
  const judged = new Map(states?.current.nodes.map((node) => [node.name, node]));
  const noted = notesOf(pool, notes, parsed);
  const distinct: Note[] = [...new Set([...noted.values()].map(({ note }) => note))];
  const members = [...pool.members].sort((a, b) => byName(a.node, b.node));

  const nodes = members.map(({ node: name, device, unproven }): PagedPool['nodes'][number] => {
    const [verdict, said] = [judged.get(name), noted.get(name)];
    const note = said && distinct.indexOf(said.note);
    if (!verdict)
      return { name, state: leader ? 'dead' : 'dark', since: null, reason: unproven ? UNPROVEN : UNSEEN, note };
    const [state, since] = [verdict.state, isoTime(verdict.since)];
    // A node that has gone silent could not take its last word back.
    if (!isLive(verdict)) return { name, state, since, note };
    const report = network?.reports.find((each) => each.device === device);
    const part = report && { role: report.role, problems: report.problems };
    return { name, state, since, note, feedLagMs: said?.feedLagMs, network: part };
  });
  return {
    cluster: pool.cluster,
    name: pool.name,
    labels: pool.labels,
    leader,
    epoch: lease.epoch,
    leaderlessSince: !leader && lease.expiresAt > 0 ? isoTime(lease.expiresAt) : undefined,
    usage: usageOf(pool, notes, now),
    network: network && { gateways: network.gateways, tunnels: network.tunnels },
    notes: distinct,
    nodes,
  };
}
