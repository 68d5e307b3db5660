// A pool that is only its leader. Its connection, election and notes are the agent's own code; its members are names
// and keys, always well, and it has no replica.
import { Election, type Role } from '../../edge-agent/pool/election.ts';
import { Author } from '../../edge-agent/pool/notes/author.ts';
import { keepDelivering } from '../../edge-agent/pool/notes/courier.ts';
import { Postbag } from '../../edge-agent/pool/notes/postbag.ts';
import { CloudSession } from '../../lib/link/session.ts';
import type { Dial } from '../../lib/net/dial.ts';
import type { Note } from '../../lib/protocol/notes/note.ts';
import { type Statement, sealStatement } from '../../lib/protocol/notes/statements.ts';
import { openPulse } from '../../lib/protocol/pulse.ts';
import { DEFAULT_GRACE_SECONDS, timingFor } from '../../lib/protocol/timing.ts';
import { createLogger } from '../../lib/runtime/log.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import { ROSTER_VERSION, type SeededPool } from './seed.ts';

export const TIMING = timingFor(DEFAULT_GRACE_SECONDS);

const NOTE: Note = {
  versions: { agent: '1.0.0', kubelet: 'v1.34.3' },
  upgrade: { running: '1.0.0', phase: 'current' },
  doctor: { verdict: 'yes', failing: [] },
};
const log = createLogger('silent');

export class Leader {
  readonly session: CloudSession;
  role: Role = 'follower';
  /** How often a pulse has shown that the lease had run out, or had a new epoch. */
  lapses = 0;
  /** From each report to its answer, in milliseconds. */
  readonly roundTrips: number[] = [];
  readonly #node: string;
  readonly #election: Election;
  readonly #sentAt = new Map<number, number>();
  readonly #author = new Author();
  readonly #bag = new Postbag();
  readonly #offset = Math.random() * TIMING.reading;
  #random = Math.random();
  #held: { readonly epoch: number; readonly tick: number } | undefined;

  constructor(
    readonly pool: SeededPool,
    dial: Dial,
  ) {
    this.#node = pool.members[0]?.node ?? '';
    this.#election = new Election(this.#node);
    this.session = new CloudSession({ identity: pool.leader, dial, timing: () => TIMING, log });
    this.session.on('message', (message) => {
      if (message.type === 'pulse') this.#hear(message.body, message.re, message.retryMs);
    });
  }

  /** Whether the cloud has lately said so. */
  get leads(): boolean {
    return this.role === 'leader' && this.session.connected;
  }

  /** Whether the cloud has all its members' notes and readings. */
  get isNoted(): boolean {
    return this.#held !== undefined && this.#bag.owed(() => true).length === 0;
  }

  async run(signal: AbortSignal): Promise<void> {
    const courier = { bag: this.#bag, session: this.session, speaksFor: () => this.leads, timing: () => TIMING };
    await Promise.all([this.session.run(signal), keepDelivering(courier, signal)]);
  }

  /** An agent does this five times a second. */
  step(): void {
    const { session } = this;
    const now = monotonicNow();
    const around = { timing: TIMING, connected: session.connected, peers: [], preferred: [], news: false };
    const { role, send, reconnect } = this.#election.step(now, { ...around, random: this.#random });
    if (role !== this.role) this.#bag.changed.notify();
    this.role = role;
    session.followFeed(role !== 'follower');
    if (send) {
      this.#random = Math.random();
      this.#sentAt.set(session.report({ type: send, epoch: this.#election.epoch, roster: ROSTER_VERSION }), now);
    }
    if (reconnect) session.reconnect();
  }

  #hear(sealed: Buffer, re: number, retryMs: number | undefined): void {
    const sentAt = this.#sentAt.get(re);
    if (sentAt === undefined) return;
    this.#sentAt.delete(re);
    this.roundTrips.push(monotonicNow() - sentAt);
    const pulse = openPulse(sealed, this.pool.clusterKey, this.pool.leader.enrolment.pool);
    this.#election.hear(monotonicNow(), pulse, TIMING, { sentAt, retryMs });
    const held = this.#held;
    const isOurs = pulse.leader === this.#node;
    if (held && (!isOurs || pulse.epoch !== held.epoch || pulse.tick - held.tick >= TIMING.lease)) this.lapses++;
    if (!isOurs) return;
    this.#held = pulse;
    this.#write(pulse.tick);
  }

  #write(tick: number): void {
    this.#author.hear(tick);
    const { stamp, isNew } = this.#author.stamp(NOTE);
    const isRead = this.#author.takesReading(TIMING.reading, this.#offset);
    for (const { node, key } of this.pool.members) {
      const post = (statement: Statement): void => this.#bag.put(statement, sealStatement(statement, key));
      if (isNew) post({ kind: 'note', node, ...stamp, sections: NOTE });
      if (!isRead) continue;
      // About 100 bytes a second, and never the same twice, so that they compress no better than real counts.
      const used = Math.floor((tick % 1e9) / 10 + Math.random() * 1000);
      post({
        kind: 'reading',
        node,
        tick,
        note: stamp,
        meter: 'simulated',
        used,
        saved: 9 * used,
        feedLagMs: used % 9000,
      });
    }
  }
}
