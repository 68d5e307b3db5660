// Signs this node's note and readings, swaps them with every peer, and has them carried to the cloud.
import { createHash } from 'node:crypto';
import { ProtocolError } from '../../../lib/protocol/envelope.ts';
import { noteSchema } from '../../../lib/protocol/notes/note.ts';
import {
  type Counts,
  readStatement,
  type Stamp,
  type Statement,
  sealStatement,
} from '../../../lib/protocol/notes/statements.ts';
import type { Peer } from '../../peers/peer.ts';
import type { MemberLink } from '../link.ts';
import { Author } from './author.ts';
import { keepDelivering } from './courier.ts';
import { Postbag } from './postbag.ts';

export interface Gauges {
  /** The totals, once the disk has them. */
  counts(device: string): Promise<Counts>;
  feedLagMs(): number | undefined;
}

export class NoteExchange {
  readonly #author = new Author();
  readonly #bag = new Postbag();
  readonly #node: string;
  /** Keeps a fleet's pools from all taking their readings at once. */
  readonly #offset: number;

  constructor(
    private readonly link: MemberLink,
    private readonly gauges: Gauges,
  ) {
    const { node, cluster, pool } = link.identity.enrolment;
    this.#node = node;
    this.#offset = createHash('sha256').update(`${cluster}/${pool}`).digest().readUInt32BE();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { identity, notes, peers, session, reporter, membership, timing, log } = this.link;
    const bag = this.#bag;
    reporter.on('pulse', ({ tick }) => {
      this.#author.hear(tick);
      this.#writeNote();
      if (this.#author.takesReading(timing().reading, this.#offset)) {
        this.#takeReading().catch((err: unknown) => log.warn({ err }, 'could not read the meter'));
      }
      // This node's role may have changed with the pulse.
      bag.changed.notify();
    });
    peers.on('found', (peer) => {
      for (const sealed of bag.from(this.#node)) peer.send({ type: 'statement' }, sealed);
    });
    peers.on('message', ({ type, body }, peer) => type === 'statement' && this.#hear(body, peer));
    notes.ownChanged.subscribe(() => this.#writeNote(), signal);
    // What was signed with a key that has since been replaced is void.
    identity.changed.subscribe(() => this.#author.doubt(), signal);
    session.changed.subscribe(() => bag.changed.notify(), signal);
    membership.changed.subscribe(() => bag.keepOnly(membership.roster.members.map(({ node }) => node)), signal);
    this.#writeNote();

    const speaksFor = (node: string): boolean =>
      reporter.role === 'leader' || (reporter.role === 'alone' && node === this.#node);
    await keepDelivering({ bag, session, speaksFor, timing }, signal);
  }

  #writeNote(): Stamp {
    const note = this.link.notes.own;
    const { stamp, isNew } = this.#author.stamp(note);
    if (isNew) this.#publish({ kind: 'note', node: this.#node, ...stamp, sections: note });
    return stamp;
  }

  async #takeReading(): Promise<void> {
    const { tick } = this.#author;
    const lag = this.gauges.feedLagMs();
    const feedLagMs = lag === undefined ? undefined : Math.max(0, Math.round(lag));
    const counts = await this.gauges.counts(this.link.identity.enrolment.device);
    this.#publish({ kind: 'reading', node: this.#node, tick, note: this.#writeNote(), ...counts, feedLagMs });
  }

  #publish(statement: Statement): void {
    const sealed = sealStatement(statement, this.link.identity.signingKey);
    this.#bag.put(statement, sealed);
    this.link.peers.broadcast({ type: 'statement' }, sealed);
  }

  /** The connection proves whose it is. The signature is for the cloud. */
  #hear(sealed: Buffer, peer: Peer): void {
    const statement = readStatement(sealed);
    if (statement.node !== peer.node)
      throw new ProtocolError(`a member speaks for itself, and not for ${statement.node}`);
    if (peer.closed.aborted) return;
    this.#bag.put(statement, sealed);
    if (statement.kind !== 'note') return;
    const { notes } = this.link;
    if (!notes.peers.has(peer.node)) peer.closed.addEventListener('abort', () => notes.hear(peer.node, undefined));
    notes.hear(peer.node, noteSchema.parse(statement.sections));
  }
}
