// Drives the election: sends its reports, hears pulses from the cloud and from peers, and tells peers how this node is.
import { EventEmitter } from 'node:events';
import type { CloudSession } from '../../lib/link/session.ts';
import { type Beat, packBeats } from '../../lib/protocol/beat.ts';
import type { Report } from '../../lib/protocol/messages.ts';
import { openPulse, type Pulse } from '../../lib/protocol/pulse.ts';
import { isMetered } from '../../lib/protocol/roster.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { monotonicNow, Notifier } from '../../lib/runtime/tasks.ts';
import type { Replica } from '../cache/replica.ts';
import type { Identity } from '../host/identity.ts';
import type { Peer } from '../peers/peer.ts';
import type { Peers } from '../peers/peers.ts';
import { type Answer, Election, type Role } from './election.ts';
import { Heartbeat, type Vitals } from './heartbeat.ts';
import type { Membership } from './membership.ts';
import { Stalls } from './stalls.ts';
import { gatherTidings, isNews, reportFields, type Tidings } from './tidings.ts';

export interface ReporterParts {
  readonly identity: Identity;
  readonly membership: Membership;
  readonly session: CloudSession;
  readonly peers: Peers;
  readonly replica: Replica;
  readonly vitals: () => Vitals;
  readonly timing: () => Timing;
  readonly log: Logger;
}

/** Since the node took up its part in the pool. */
export interface ReportCounts {
  readonly sent: Record<Report['type'], number>;
  /** Heartbeats of its own that it has signed, and others' that it has put in reports. */
  readonly beats: { signed: number; carried: number };
  leaderChanges: number;
  electionsWon: number;
}

const MAX_UNANSWERED = 16;
/** Past this, news waits. A member that flaps must not run up the site's bill. */
const MAX_REPORTS_PER_INTERVAL = 8;

/** Emits each newer pulse, with the earliest that it can have left the cloud on this node's monotonic clock. */
export class Reporter extends EventEmitter<{ pulse: [pulse: Pulse, issuedAt: number] }> {
  role: Role = 'follower';
  readonly election: Election;
  readonly counts: ReportCounts = {
    sent: { renew: 0, claim: 0, poll: 0 },
    beats: { signed: 0, carried: 0 },
    leaderChanges: 0,
    electionsWon: 0,
  };
  readonly #heartbeat: Heartbeat;
  readonly #wake = new Notifier();
  readonly #stalls = new Stalls();
  readonly #sentAt = new Map<number, number>();
  #latest: { readonly pulse: Pulse; readonly sealed: Buffer; readonly issuedAt: number } | undefined;
  #reported: Tidings = { gone: [], beats: [] };
  #recentReports: number[] = [];
  #random = Math.random();
  #beat: Beat | undefined;
  #ledIn: number | undefined;

  constructor(private readonly parts: ReporterParts) {
    super();
    const { identity, session, peers } = parts;
    this.election = new Election(identity.enrolment.node);
    this.#heartbeat = new Heartbeat(identity.enrolment.node, identity);
    session.on('message', (message) => {
      if (message.type === 'challenge') this.election.challenge();
      if (message.type === 'pulse') this.#hearAnswer(message.body, message.re, message.retryMs);
      if (message.type === 'challenge' || message.type === 'pulse') this.#wake.notify();
    });
    peers.on('found', (peer) => this.#passOn(peer));
    peers.on('message', (message) => {
      if (message.type !== 'pulse') return;
      const arrivedAt = this.#stalls.earliestArrival(monotonicNow(), parts.timing());
      // The age is only the peer's word. A pulse that is news cannot be older than the one before it.
      this.#hear(message.body, Math.max(arrivedAt - message.ageMs, this.#latest?.issuedAt ?? Number.NEGATIVE_INFINITY));
      this.#wake.notify();
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { session, peers, membership, timing } = this.parts;
    for (const { changed } of [session, peers, membership]) changed.subscribe(() => this.#wake.notify(), signal);
    while (!signal.aborted) {
      this.#step();
      await this.#wake.next(signal, timing().ping / 5);
    }
  }

  #step(): void {
    const { identity, membership, session, peers, replica, log } = this.parts;
    const { roster } = membership;
    const timing = this.parts.timing();
    const felt = this.parts.vitals();
    const vitals = { ...felt, mayRide: felt.mayRide && isMetered(roster.settings) };
    const beat = roster.settings.heartbeatRelay ? this.#heartbeat.current(vitals, this.#latest?.pulse) : undefined;
    if (beat && beat !== this.#beat) this.counts.beats.signed++;
    this.#beat = beat;
    const self = { node: identity.enrolment.node, kubelet: vitals.alive, beat };
    const others = peers.live.map(({ node, presence }) => ({ ...presence, node }));
    const forPool = gatherTidings(
      roster.members.map(({ node }) => node),
      [self, ...others],
    );
    const forSelf = gatherTidings([], [self]);

    const now = monotonicNow();
    this.#stalls.noteRunning(now, timing);
    this.#recentReports = this.#recentReports.filter((sentAt) => now - sentAt < timing.report);
    const hasBudget = this.#recentReports.length < MAX_REPORTS_PER_INTERVAL;
    const { role, send, reconnect } = this.election.step(now, {
      timing,
      connected: session.connected,
      peers: others,
      preferred: roster.settings.preferredLeaders,
      news: hasBudget && isNews(this.role === 'alone' ? forSelf : forPool, this.#reported, timing),
      random: this.#random,
    });
    const { epoch, leader } = this.election;
    if (role !== this.role) log.info({ role, epoch, leader }, 'changed role');
    if (role === 'leader' && epoch !== this.#ledIn) {
      this.counts.electionsWon++;
      this.#ledIn = epoch;
    }
    this.role = role;
    session.followFeed(role !== 'follower');
    const leads = role === 'leader' ? epoch : undefined;
    peers.present({
      roster: roster.version,
      seq: replica.seq,
      leads,
      cloud: session.connected,
      kubelet: self.kubelet,
      beat,
    });

    if (send) {
      this.#reported = send === 'poll' ? forSelf : forPool;
      this.counts.sent[send]++;
      this.counts.beats.carried += this.#reported.beats.filter(({ node }) => node !== self.node).length;
      this.#random = Math.random();
      this.#recentReports.push(now);
      this.#sentAt.set(this.#send(send, epoch), now);
      for (const id of [...this.#sentAt.keys()].slice(0, -MAX_UNANSWERED)) this.#sentAt.delete(id);
    }
    if (reconnect) session.reconnect();
  }

  /** Returns the report's id. */
  #send(type: Report['type'], epoch: number): number {
    const { session, membership } = this.parts;
    const { version: roster, settings } = membership.roster;
    const { gone, beats } = reportFields(this.#reported);
    // A cloud that knows this setting reads packed beats.
    if (beats && isMetered(settings)) return session.report({ type, epoch, roster, gone }, packBeats(beats));
    return session.report({ type, epoch, roster, gone, beats });
  }

  #hearAnswer(sealed: Buffer, re: number, retryMs: number | undefined): void {
    const sentAt = this.#sentAt.get(re);
    if (sentAt === undefined) return;
    const isNewer = this.#hear(sealed, sentAt, { sentAt, retryMs });
    this.#sentAt.delete(re);
    if (isNewer) this.#passOn();
  }

  /** Returns whether the pulse is the latest. Throws if it is not the cloud's. */
  #hear(sealed: Buffer, issuedAt: number, answer?: Answer): boolean {
    const { identity, timing } = this.parts;
    const pulse = openPulse(sealed, identity.clusterKey, identity.enrolment.pool);
    const held = this.#latest?.pulse;
    this.election.hear(answer ? monotonicNow() : issuedAt, pulse, timing(), answer);
    if (held && pulse.tick <= held.tick && pulse.epoch <= held.epoch) return false;
    if (held && pulse.epoch > held.epoch) this.counts.leaderChanges++;
    this.#latest = { pulse, sealed, issuedAt };
    this.emit('pulse', pulse, issuedAt);
    return true;
  }

  /** To one peer, or to all. */
  #passOn(peer?: Peer): void {
    if (!this.#latest) return;
    const message = { type: 'pulse', ageMs: Math.ceil(monotonicNow() - this.#latest.issuedAt) } as const;
    if (peer) peer.send(message, this.#latest.sealed);
    else this.parts.peers.broadcast(message, this.#latest.sealed);
  }
}
