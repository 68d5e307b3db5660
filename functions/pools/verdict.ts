// Concludes each member's state from what the pool reports and what the API server has seen.
import type { NodeState } from '../../lib/protocol/names.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { leaderAt, type PoolEvent, type PoolLease, type Verdict } from './items.ts';
import type { Sighting } from './sightings.ts';

export const NO_VERDICT: Verdict = { epoch: 0, nodes: [] };

export interface Evidence {
  readonly members: readonly string[];
  readonly lease: PoolLease;
  /** Undefined when the API server could not be asked. */
  readonly sightings?: { readonly takenAt: number; readonly byName: ReadonlyMap<string, Omit<Sighting, 'node'>> };
  readonly now: number;
  readonly timing: Timing;
}

/** A member's state as its pool's reports alone have it. Undefined when nobody reports. */
export function reportedState(node: string, { lease, now }: Pick<Evidence, 'lease' | 'now'>): NodeState | undefined {
  if (leaderAt(lease, now) === undefined) return undefined;
  if (lease.gone.includes(node)) return 'dead';
  return lease.beats.some((beat) => beat.node === node && !beat.uplink) ? 'relayed' : 'direct';
}

/** The state of a member that has given a sign of life, to the API server or in a signed beat. */
function provenState(node: string, { lease, sightings, now, timing }: Evidence): NodeState | undefined {
  const beat = lease.beats.find((held) => held.node === node);
  const sighting = sightings?.byName.get(node);
  // A renewal from before the node said that its uplink is down shows nothing about it now.
  const renewedSince = !beat || beat.uplink || (sighting?.directAt ?? 0) > beat.acceptedAt;
  if (sightings && sighting && renewedSince && sightings.takenAt < sighting.freshUntil) return 'direct';
  // A member that its leader cannot find may still bring its own beats to the cloud, once an interval.
  const beatLife = lease.gone.includes(node) ? 1.5 * timing.report : lifeOf(beat, timing);
  if (!beat || now - beat.acceptedAt >= beatLife) return undefined;
  return beat.uplink ? 'direct' : 'relayed';
}

/** When reports stop, a metered node needs time to miss the answer, and to reach the API server at its next renewal. */
function lifeOf(beat: { readonly uplink: boolean } | undefined, timing: Timing): number {
  return beat?.uplink ? timing.carried + timing.report + 2 * timing.reply : timing.lease;
}

/** The state of a known member that gives no sign of life, in a pool that does. */
function silentState(node: string, was: NodeState, previous: Verdict, evidence: Evidence): NodeState {
  if (reportedState(node, evidence) === 'dead') return 'dead';
  // Nobody says that it is gone: its first beat may be on the way, or its whole site may be going dark or returning.
  const waitingSince = was === 'dark' ? returnedAt(previous, evidence.now) : lastSignOf(node, evidence);
  return evidence.now - waitingSince < evidence.timing.grace ? was : 'dead';
}

function lastSignOf(node: string, { lease, sightings }: Evidence): number {
  const beat = lease.beats.find((held) => held.node === node);
  return Math.max(sightings?.byName.get(node)?.directAt ?? 0, beat?.acceptedAt ?? 0);
}

/** When a pool that was dark was first heard from again. */
function returnedAt({ nodes }: Verdict, now: number): number {
  return Math.min(now, ...nodes.filter(({ state }) => state !== 'dark').map(({ since }) => since));
}

export function decideVerdict(previous: Verdict, evidence: Evidence): Verdict {
  const { members, lease, sightings, now } = evidence;
  const inTouch = leaderAt(lease, now) !== undefined || members.some((node) => provenState(node, evidence));

  const stateOf = (node: string, was: NodeState | undefined): NodeState | undefined => {
    const proven = sightings?.byName.has(node) ? provenState(node, evidence) : undefined;
    if (proven) return proven;
    // A member that has never been seen alive has not died.
    if (!was) return undefined;
    // Without the API server there is only the pool's word, and its silence means nothing.
    if (!sightings) return reportedState(node, evidence) ?? was;
    return inTouch ? silentState(node, was, previous, evidence) : 'dark';
  };

  const nodes = members.flatMap((name) => {
    const was = previous.nodes.find((node) => node.name === name);
    const state = stateOf(name, was?.state);
    return state ? [{ name, state, since: was?.state === state ? was.since : now }] : [];
  });
  return { epoch: lease.epoch, leader: lease.leader, nodes };
}

function isDark({ nodes }: Verdict): boolean {
  return nodes.length > 0 && nodes.every(({ state }) => state === 'dark');
}

const NODE_EVENTS = { direct: 'NodeDirect', relayed: 'NodeRelayed', dead: 'NodeDead' } as const;

/** The domain events that lead from one verdict to another. */
export function eventsBetween(from: Verdict, to: Verdict, where: { cluster: string; pool: string }): PoolEvent[] {
  const events: PoolEvent[] = [];
  if (isDark(from) !== isDark(to)) events.push({ type: isDark(to) ? 'PoolDark' : 'PoolReturned', detail: where });
  if (to.leader !== undefined && to.leader !== from.leader) {
    events.push({
      type: 'LeaderChanged',
      detail: { ...where, leader: to.leader, epoch: to.epoch, previous: from.leader },
    });
  }
  for (const { name: node, state } of to.nodes) {
    const previous = from.nodes.find(({ name }) => name === node)?.state;
    if (state !== previous && state !== 'dark')
      events.push({ type: NODE_EVENTS[state], detail: { ...where, node, previous } });
  }
  return events;
}
