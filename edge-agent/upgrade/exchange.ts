// Upgrades on the LAN: tells peers where this node stands, keeps what they say, and passes on orders and releases.
import { Requests } from '../../lib/link/requests.ts';
import { decodeMessage, encodeMessage, type Received } from '../../lib/protocol/envelope.ts';
import { Notifier, sleep } from '../../lib/runtime/tasks.ts';
import type { PeerMessage } from '../peers/messages.ts';
import type { Peer } from '../peers/peer.ts';
import type { UpgradeLink } from './link.ts';
import { type Member, type Standing, type UpgradeMessage, upgradeMessageSchema } from './messages.ts';
import type { HeldOrders } from './orders.ts';
import type { Parcels } from './parcels.ts';

export class Exchange {
  /** When a peer comes, goes or says something new. */
  readonly changed = new Notifier();
  #own: Standing | undefined;
  /** By connection, so that nothing outlives a peer's restart. */
  readonly #standings = new WeakMap<Peer, Standing>();
  readonly #requests = new Requests<Buffer>();

  constructor(
    private readonly link: UpgradeLink,
    private readonly orders: HeldOrders,
    private readonly parcels: Parcels | undefined,
  ) {}

  /** This node, and the peers in sight. */
  get members(): Member[] {
    const { identity, reporter, session, peers } = this.link;
    const leads = reporter.role === 'leader';
    return [
      { node: identity.enrolment.node, leads, cloud: session.connected, standing: this.#own },
      ...peers.live.map((peer) => ({
        node: peer.node,
        leads: !leads && peer.presence.leads !== undefined,
        cloud: peer.presence.cloud,
        standing: this.#standings.get(peer),
      })),
    ];
  }

  present(standing: Standing): void {
    if (JSON.stringify(standing) === JSON.stringify(this.#own)) return;
    const hello = !this.#own || undefined;
    this.#own = standing;
    this.link.peers.broadcast({ type: 'upgrade' }, encodeMessage({ type: 'standing', ...{ standing, hello } }));
    this.changed.notify();
  }

  /** Some of a release from that offset on. Empty if the peer has gone, or has none. */
  async askForPart(node: string, digest: string, offset: number, signal: AbortSignal): Promise<Buffer> {
    const { peers, timing } = this.link;
    const peer = peers.live.find((each) => each.node === node);
    const ask = (id: number): void => peer && send(peer, { type: 'want', id, digest, offset });
    return (peer && (await this.#requests.ask(ask, timing().lease, signal))) ?? Buffer.alloc(0);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { peers } = this.link;
    const greet = (peer: Peer): void => this.#own && send(peer, { type: 'standing', standing: this.#own });
    const hear = ({ type, body }: Received<PeerMessage>, peer: Peer): void => {
      if (type !== 'upgrade') return;
      const message = decodeMessage(body, upgradeMessageSchema);
      if (message.type === 'standing' && message.hello) greet(peer);
      this.#hear(message, peer);
    };
    peers.changed.subscribe(() => this.changed.notify(), signal);
    this.orders.changed.subscribe(() => peers.live.forEach((peer) => void this.#passOnOrders(peer)), signal);
    peers.on('message', hear).on('found', greet);
    await sleep(Number.POSITIVE_INFINITY, signal);
    peers.off('message', hear).off('found', greet);
  }

  #hear(message: Received<UpgradeMessage>, peer: Peer): void {
    if (message.type === 'orders') this.orders.offer(message.body);
    if (message.type === 'part') this.#requests.settle(message.re, message.body);
    if (message.type === 'want') void this.#serve(peer, message);
    if (message.type !== 'standing') return;
    this.#standings.set(peer, message.standing);
    this.#passOnOrders(peer);
    this.changed.notify();
  }

  #passOnOrders(peer: Peer): void {
    const { held } = this.orders;
    const standing = this.#standings.get(peer);
    if (held && standing && (standing.generation ?? 0) < held.assignment.generation) {
      send(peer, { type: 'orders' }, held.packed);
    }
  }

  async #serve(peer: Peer, { id, digest, offset }: Extract<UpgradeMessage, { type: 'want' }>): Promise<void> {
    send(peer, { type: 'part', re: id }, await this.parcels?.readPart(digest, offset));
  }
}

function send(peer: Peer, message: UpgradeMessage, body?: Buffer): void {
  peer.send({ type: 'upgrade' }, encodeMessage(message, body));
}
