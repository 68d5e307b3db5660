// Gets a release's signed file: from a peer that has it, or else from the cloud, if this node is the one to download.
import type { AgentRef } from '../../lib/protocol/releases/agent-list.ts';
import { digestOf } from '../../lib/protocol/releases/signed-file.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, monotonicNow, Notifier, sleep } from '../../lib/runtime/tasks.ts';
import { bytesIn, downloadRelease } from './download.ts';
import type { Exchange } from './exchange.ts';
import type { UpgradeLink } from './link.ts';
import type { Standing } from './messages.ts';
import { downloaderOf } from './order.ts';
import type { Parcels } from './parcels.ts';

/** After this many downloads that got no further, another member may try. */
const STUCK_AFTER = 3;
/** Each try may cost the site the whole file. */
const LONGEST_PAUSE_MS = 6 * 60 * 60_000;

export class Supply {
  readonly changed = new Notifier();
  seeks: Standing['seeks'];

  constructor(
    private readonly link: UpgradeLink,
    private readonly exchange: Exchange,
    private readonly parcels: Parcels,
  ) {}

  /** It keeps trying, and tells `complain` of each setback. Throws when the signal aborts. */
  async obtain(ref: AgentRef, complain: (reason: string) => void, signal: AbortSignal): Promise<Buffer> {
    const held = await this.parcels.read(ref.digest);
    if (held) return held;
    try {
      const bytes = await this.#seek(ref, complain, signal);
      await this.parcels.put(ref.digest, bytes);
      return bytes;
    } finally {
      this.#announce(undefined);
    }
  }

  async #seek(ref: AgentRef, complain: (reason: string) => void, signal: AbortSignal): Promise<Buffer> {
    const { identity, timing, log } = this.link;
    const { digest } = ref;
    const path = this.parcels.partialPath(digest);
    const backoff = new Backoff(timing().reply, LONGEST_PAUSE_MS);
    const letDown = new Map<string, number>();
    let [furthest, setbacks, nextTryAt] = [await bytesIn(path), 0, 0];
    this.#announce({ digest, started: furthest > 0, stuck: false });
    // The others have had the same orders just now, and must be heard before one is chosen.
    await sleep(timing().peerSilence, signal);

    for (; ; await this.exchange.changed.next(signal, timing().report)) {
      signal.throwIfAborted();
      const { members } = this.exchange;
      const holders = members.slice(1).filter(({ standing }) => standing?.holds.includes(digest));
      for (const { node } of holders.filter(({ node }) => (letDown.get(node) ?? 0) < STUCK_AFTER)) {
        const bytes = await this.#fromPeer(node, ref, signal);
        if (bytes) return bytes;
        letDown.set(node, (letDown.get(node) ?? 0) + 1);
      }
      const mayStillComeByLan = holders.some(({ node }) => (letDown.get(node) ?? 0) < STUCK_AFTER);
      const isChosen = downloaderOf(digest, members) === identity.enrolment.node;
      if (mayStillComeByLan || !isChosen || monotonicNow() < nextTryAt) continue;
      try {
        this.#announce({ digest, started: true, stuck: setbacks >= STUCK_AFTER });
        const bytes = await this.#fromCloud(ref, path, signal);
        log.info({ version: ref.version, bytes: ref.size }, 'downloaded a release of the agent');
        return bytes;
      } catch (error) {
        signal.throwIfAborted();
        complain(messageOf(error));
      }
      const reached = await bytesIn(path);
      if (reached > furthest) backoff.reset();
      setbacks = reached > furthest ? 0 : setbacks + 1;
      furthest = Math.max(furthest, reached);
      nextTryAt = monotonicNow() + backoff.next();
      this.#announce({ digest, started: true, stuck: setbacks >= STUCK_AFTER });
    }
  }

  async #fromPeer(node: string, { digest, size, version }: AgentRef, signal: AbortSignal): Promise<Buffer | undefined> {
    const bytes = Buffer.alloc(size);
    for (let offset = 0; offset < size; ) {
      const part = await this.exchange.askForPart(node, digest, offset, signal);
      if (part.length === 0) return undefined;
      offset += part.copy(bytes, offset);
    }
    const isSound = digestOf(bytes) === digest;
    if (isSound) this.link.log.info({ version, peer: node }, 'got a release of the agent from a peer');
    else this.link.log.warn({ version, peer: node }, "a peer's copy of a release does not match its digest");
    return isSound ? bytes : undefined;
  }

  async #fromCloud(ref: AgentRef, path: string, signal: AbortSignal): Promise<Buffer> {
    const { session, cloud, timing } = this.link;
    const answer = await session.ask('versions', { type: 'locate-agent', sha256: ref.digest }, timing().lease, signal);
    if (answer?.type === 'link') return downloadRelease(new URL(answer.url), ref, path, cloud, signal);
    throw new Error(answer?.type === 'refusal' ? answer.reason : 'the cloud did not say where the release is');
  }

  #announce(seeks: Standing['seeks']): void {
    this.seeks = seeks;
    this.changed.notify();
  }
}
