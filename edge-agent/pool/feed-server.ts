// Serves the feed to peers that are behind, so that what one member has never crosses the uplink again.
import { joinParts } from '../../lib/protocol/envelope.ts';
import type { Entry } from '../../lib/protocol/feed/entry.ts';
import { encodeSnapshot } from '../../lib/protocol/feed/snapshot.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import type { Replica } from '../cache/replica.ts';
import type { Peer } from '../peers/peer.ts';
import type { Peers } from '../peers/peers.ts';

const RECENT_BYTES = 1024 * 1024;
/** What holding an entry takes beside its own bytes, which for most entries is the larger part. */
const BYTES_PER_ENTRY = 1024;

function sizeOf(entry: Entry | undefined): number {
  return BYTES_PER_ENTRY + (entry?.sealed.length ?? 0);
}

export class FeedServer {
  /** Consecutive, and ending with the replica's own entry. */
  #recent: Entry[] = [];
  #recentBytes = 0;
  /** Peers that ask while a snapshot is being made share it. */
  #making: Promise<Buffer> | undefined;

  constructor(
    private readonly replica: Replica,
    peers: Peers,
    log: Logger,
  ) {
    peers.on('message', (message, peer) => {
      if (message.type !== 'catch-up') return;
      this.#answer(peer, message.id, message.after).catch((err: unknown) =>
        log.warn({ err }, 'could not serve a peer'),
      );
    });
  }

  /** Call it with each entry that the replica applies. */
  remember(entry: Entry): void {
    this.#recent.push(entry);
    this.#recentBytes += sizeOf(entry);
    while (this.#recentBytes > RECENT_BYTES) this.#recentBytes -= sizeOf(this.#recent.shift());
  }

  /** Call it when the replica jumps. */
  forget(): void {
    this.#recent = [];
    this.#recentBytes = 0;
  }

  async #answer(peer: Peer, re: number, after: number | undefined): Promise<void> {
    const { snapshot } = this.replica;
    const missed = this.#recent.filter(({ seq }) => after !== undefined && seq > after);
    if (!snapshot || (after !== undefined && (after >= snapshot.entry.seq || missed[0]?.seq === after + 1))) {
      return peer.send({ type: 'entries', re }, joinParts(missed.map(({ sealed }) => sealed)));
    }
    this.#making ??= encodeSnapshot(snapshot).finally(() => {
      this.#making = undefined;
    });
    peer.send({ type: 'snapshot', re }, await this.#making);
  }
}
