// Keeps the replica at the feed's head: applies entries as they come, and fills gaps from a peer before the cloud.
import type { KeyObject } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Requests } from '../../lib/link/requests.ts';
import type { CloudSession } from '../../lib/link/session.ts';
import { type Received, splitParts } from '../../lib/protocol/envelope.ts';
import { type Entry, openEntry } from '../../lib/protocol/feed/entry.ts';
import { decodeSnapshot } from '../../lib/protocol/feed/snapshot.ts';
import type { BlobLink } from '../../lib/protocol/messages.ts';
import type { FeedHead } from '../../lib/protocol/pulse.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Notifier, Scope } from '../../lib/runtime/tasks.ts';
import type { Replica } from '../cache/replica.ts';
import type { PeerMessage } from '../peers/messages.ts';
import type { Peer } from '../peers/peer.ts';
import type { Peers } from '../peers/peers.ts';
import type { Role } from './election.ts';
import { FeedServer } from './feed-server.ts';

export interface FeedSyncParts {
  readonly replica: Replica;
  readonly clusterKey: KeyObject;
  readonly session: CloudSession;
  readonly peers: Peers;
  readonly role: () => Role;
  readonly download: (link: BlobLink, signal: AbortSignal) => Promise<Buffer>;
  readonly timing: () => Timing;
  readonly log: Logger;
}

const MAX_EARLY_ENTRIES = 64;
const PEER_ANSWER_MS = 30_000;

export class FeedSync {
  readonly snapshots = { fromPeers: 0, fromCloud: 0 };
  readonly #server: FeedServer;
  readonly #wake = new Notifier();
  readonly #peerRequests = new Requests<Received<PeerMessage>>();
  /** Entries that came before their turn. */
  readonly #early = new Map<number, Entry>();
  /** Until when a peer that did not deliver is passed over. */
  readonly #passedOver = new WeakMap<Peer, number>();
  /** The highest entry that is known to exist. */
  #head = 0;
  /** Where the feed starts afresh, if the replica has come to such an entry. */
  #restartAt = 0;

  constructor(private readonly parts: FeedSyncParts) {
    const { replica, session, peers, log } = parts;
    this.#server = new FeedServer(replica, peers, log);
    session.on('message', (message) => {
      if (message.type === 'entry') this.#receive(message.body);
      if (message.type === 'head') this.#learnOf(message.seq);
    });
    peers.on('message', (message) => {
      if (message.type === 'entry') this.#receive(message.body);
      if ('re' in message) this.#peerRequests.settle(message.re, message);
    });
  }

  /** Takes the head from a pulse. */
  compareWith({ seq, digest, confirmedAt }: FeedHead): void {
    const own = this.parts.replica.snapshot?.entry;
    // The head may lag behind the log, but not behind an entry that is older than its confirmation.
    const ahead = own && own.seq > seq && own.time < confirmedAt - this.parts.timing().report;
    if (ahead || (own?.seq === seq && own.digest !== digest)) this.#discard("the cloud's feed has another history");
    this.#learnOf(seq);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { peers, session, replica, role, timing, log } = this.parts;
    for (const { changed } of [peers, session]) changed.subscribe(() => this.#wake.notify(), signal);
    const backoff = new Backoff(100, timing().report);
    let failures = 0;
    while (!signal.aborted) {
      const before = replica.seq;
      const peer = this.#peerAhead();
      // A follower leaves the uplink to its leader, unless that has just failed to supply it.
      const mayUseCloud = session.connected && (role() !== 'follower' || failures > 0);
      if (!peer && !(mayUseCloud && this.#head > (before ?? 0))) {
        failures = 0;
        await this.#wake.next(signal, timing().ping);
        continue;
      }
      await (peer ? this.#fromPeer(peer, signal) : this.#fromCloud(failures, signal)).catch((error: unknown) => {
        if (!signal.aborted)
          log.warn({ source: peer?.node ?? 'cloud', reason: messageOf(error) }, 'could not catch up');
      });
      if (replica.seq !== before) {
        failures = 0;
        backoff.reset();
        continue;
      }
      failures++;
      if (peer) this.#passedOver.set(peer, monotonicNow() + timing().reply);
      await backoff.wait(signal);
    }
  }

  #peerAhead(): Peer | undefined {
    const needed = Math.max(this.#restartAt, (this.parts.replica.seq ?? 0) + 1);
    return this.parts.peers.live
      .filter((peer) => (peer.presence.seq ?? 0) >= needed && monotonicNow() >= (this.#passedOver.get(peer) ?? 0))
      .sort(
        (a, b) => (b.presence.leads ?? 0) - (a.presence.leads ?? 0) || (b.presence.seq ?? 0) - (a.presence.seq ?? 0),
      )[0];
  }

  /** Where to ask from. Undefined asks for a snapshot. */
  get #after(): number | undefined {
    const { seq } = this.parts.replica;
    return seq !== undefined && seq >= this.#restartAt ? seq : undefined;
  }

  async #fromPeer(peer: Peer, signal: AbortSignal): Promise<void> {
    using scope = new Scope(signal);
    peer.closed.addEventListener('abort', () => scope.abort(), { signal: scope.signal });
    const ask = (id: number): void => peer.send({ type: 'catch-up', id, after: this.#after });
    const answer = await this.#peerRequests.ask(ask, PEER_ANSWER_MS, scope.signal);
    if (answer?.type === 'entries') await this.#receiveAll(answer.body);
    if (answer?.type === 'snapshot' && (await this.#adopt(answer.body))) this.snapshots.fromPeers++;
  }

  async #fromCloud(failures: number, signal: AbortSignal): Promise<void> {
    const { session, download, timing, replica } = this.parts;
    const answer = await session.catchUp(this.#after, timing().reply * Math.min(1 + failures, 10), signal);
    if (answer?.type === 'entries') {
      await this.#receiveAll(answer.body);
      if (answer.more) this.#learnOf((replica.seq ?? 0) + 1);
    }
    if (answer?.type !== 'download') return;
    const content = await download(answer.link, signal);
    if (answer.what === 'entry') this.#receive(content);
    else if (await this.#adopt(content)) this.snapshots.fromCloud++;
  }

  async #adopt(bytes: Buffer): Promise<boolean> {
    const { replica, clusterKey } = this.parts;
    const snapshot = await decodeSnapshot(bytes, clusterKey);
    if (snapshot.entry.seq <= (replica.seq ?? 0)) return false;
    replica.replace(snapshot);
    this.#server.forget();
    this.#applyEarly();
    return true;
  }

  async #receiveAll(parts: Buffer): Promise<void> {
    for (const sealed of splitParts(parts)) {
      this.#receive(sealed);
      await yieldToEventLoop();
    }
  }

  /** Throws if the entry is not the cloud's. */
  #receive(sealed: Buffer): void {
    const entry = openEntry(Buffer.from(sealed), this.parts.clusterKey);
    const next = (this.parts.replica.seq ?? 0) + 1;
    if (entry.seq === next || this.#early.size < MAX_EARLY_ENTRIES) this.#early.set(entry.seq, entry);
    this.#applyEarly();
    this.#learnOf(entry.seq);
  }

  #applyEarly(): void {
    const { replica, peers, role } = this.parts;
    for (let seq = replica.seq; seq !== undefined; seq = replica.seq) {
      for (const held of this.#early.keys()) if (held <= seq) this.#early.delete(held);
      const entry = this.#early.get(seq + 1);
      if (!entry) return;
      if (!entry.changes) {
        this.#restartAt = entry.seq;
        return;
      }
      // Followers check it for themselves, so they need not wait until it has been applied here.
      if (role() === 'leader' || role() === 'doubting') peers.broadcast({ type: 'entry' }, entry.sealed);
      try {
        replica.apply(entry);
      } catch (error) {
        this.#discard(messageOf(error));
        return;
      }
      this.#server.remember(entry);
    }
  }

  #learnOf(seq: number): void {
    this.#head = Math.max(this.#head, seq);
    if (this.#head > (this.parts.replica.seq ?? 0)) this.#wake.notify();
  }

  #discard(reason: string): void {
    this.parts.log.warn({ reason }, 'the replica is of no more use, and will be fetched again');
    this.parts.replica.replace(undefined);
    this.#server.forget();
    this.#early.clear();
    this.#head = 0;
    this.#restartAt = 0;
  }
}
