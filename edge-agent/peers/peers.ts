// The LAN layer: a connection to every member of the roster that can be found, and the pool's one failure detector.
import { EventEmitter } from 'node:events';
import { type ConnectionOptions, createServer, type TLSSocket, type TlsOptions } from 'node:tls';
import { dialDirectly, dialTls, type Endpoint } from '../../lib/net/dial.ts';
import { listen, NO_AUTHORITIES } from '../../lib/net/listen.ts';
import type { Received } from '../../lib/protocol/envelope.ts';
import { MAX_POOL_SIZE } from '../../lib/protocol/names.ts';
import { keysOf, type Member } from '../../lib/protocol/roster.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Notifier, Scope, sleep } from '../../lib/runtime/tasks.ts';
import type { AgentConfig } from '../host/config.ts';
import type { Identity } from '../host/identity.ts';
import type { Membership } from '../pool/membership.ts';
import { Beacon } from './beacon.ts';
import { awaitIntroduction } from './introduction.ts';
import type { PeerMessage, Presence } from './messages.ts';
import { Peer } from './peer.ts';

export interface PeersOptions {
  readonly lan: AgentConfig['lan'];
  readonly device: string;
  readonly identity: Pick<Identity, 'enrolment' | 'key' | 'changed'>;
  readonly membership: Pick<Membership, 'roster' | 'sealed' | 'offer' | 'changed'>;
  readonly timing: () => Timing;
  readonly log: Logger;
}

export type LivePeer = Peer & { readonly presence: Presence };

const HANDSHAKE_MS = 5000;
const MAX_DIALS = 2 * MAX_POOL_SIZE;

// Certificates are only a vehicle for keys, which are checked against the roster. So no date or authority matters.
const ANY_CERTIFICATE = { ...NO_AUTHORITIES, rejectUnauthorized: false, minVersion: 'TLSv1.3' } as const;

export class Peers extends EventEmitter<{ found: [Peer]; message: [Received<PeerMessage>, Peer] }> {
  /** When a peer is found or lost, or says something new of itself. */
  readonly changed = new Notifier();
  readonly #byDevice = new Map<string, Peer>();
  readonly #dialling = new Set<string>();
  #presence: Presence | undefined;

  constructor(private readonly options: PeersOptions) {
    super();
  }

  get live(): LivePeer[] {
    return [...this.#byDevice.values()].filter((peer): peer is LivePeer => peer.presence !== undefined);
  }

  broadcast(message: PeerMessage, body?: Uint8Array): void {
    for (const peer of this.#byDevice.values()) peer.send(message, body);
  }

  /** Sets what this node says of itself. A new `seq` alone waits for the next ping. */
  present(presence: Presence): void {
    const isNews = differs(this.#presence, { ...presence, seq: this.#presence?.seq });
    this.#presence = presence;
    if (isNews) this.broadcast({ type: 'presence', presence });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { lan, device, identity, membership, timing } = this.options;
    const server = createServer({ ...this.#tls(), requestCert: true, handshakeTimeout: HANDSHAKE_MS });
    identity.changed.subscribe(() => server.setSecureContext(this.#tls()), signal);
    membership.changed.subscribe(() => this.#dropUnlisted(), signal);
    server.maxConnections = 4 * MAX_POOL_SIZE;
    server.on('secureConnection', (socket) => this.#admit(socket, false, signal));
    server.on('tlsClientError', (_error, socket) => socket.destroy());
    await listen(server, lan, 'peers (lan.port)');
    try {
      using beacon = await Beacon.open(lan, device, (heard, from) => void this.#dial(heard, from, signal));
      while (!signal.aborted) {
        this.#ping();
        if (this.#byDevice.size < this.#others().length) beacon.announce();
        await sleep(timing().ping, signal);
      }
    } finally {
      server.close();
      for (const peer of this.#byDevice.values()) peer.close();
    }
  }

  #tls(): TlsOptions & ConnectionOptions {
    const { enrolment, key } = this.options.identity;
    return { ...ANY_CERTIFICATE, cert: enrolment.certificate, key };
  }

  #others(): Member[] {
    return this.options.membership.roster.members.filter(({ device }) => device !== this.options.device);
  }

  #dropUnlisted(): void {
    const keys = new Set(this.#others().flatMap(keysOf));
    for (const peer of this.#byDevice.values()) if (!keys.has(peer.member.key)) peer.close();
  }

  #ping(): void {
    const { peerSilence, ping } = this.options.timing();
    for (const peer of this.#byDevice.values()) {
      // A member speaks first thing. One that does not has taken this node for a stranger.
      if (peer.silentPings === 1 && !peer.hasSpoken) peer.send({ type: 'roster' }, this.options.membership.sealed);
      if (peer.silentPings++ * ping >= peerSilence) peer.close();
    }
    if (this.#presence) this.broadcast({ type: 'presence', presence: this.#presence });
  }

  async #dial(device: string, endpoint: Endpoint, signal: AbortSignal): Promise<void> {
    // Dials are told apart by address, so that a false beacon cannot stand in the way of the true one.
    const address = `${endpoint.host}:${endpoint.port}`;
    const wanted = !this.#byDevice.has(device) && this.#others().some((member) => member.device === device);
    if (!wanted || this.#dialling.has(address) || this.#dialling.size >= MAX_DIALS) return;
    this.#dialling.add(address);
    using scope = new Scope(signal, HANDSHAKE_MS);
    const socket = await dialTls(dialDirectly, endpoint, this.#tls(), scope.signal).catch(() => undefined);
    this.#dialling.delete(address);
    if (socket) this.#admit(socket, true, signal);
  }

  #admit(socket: TLSSocket, dialled: boolean, signal: AbortSignal): void {
    const { log, device, membership, timing } = this.options;
    const key = socket.getPeerX509Certificate()?.publicKey.export({ type: 'spki', format: 'der' }).toString('base64');
    const listed = this.#others().find((other) => key && keysOf(other).includes(key));
    if (key && !listed && !signal.aborted) {
      awaitIntroduction(socket, (roster) => membership.offer(roster), timing().peerSilence, signal);
      return;
    }
    // With the key that this connection was made with, which ends the connection when it leaves the roster.
    const member = listed && key ? { ...listed, key } : undefined;
    const held = member && this.#byDevice.get(member.device);
    // When both sides dial at once, both keep the connection that the lower id opened.
    const loses = member && held && held.dialled !== dialled && dialled !== device < member.device;
    if (!member || loses || signal.aborted) {
      socket.on('error', () => {}).destroy();
      return;
    }

    const peer: Peer = new Peer(member, dialled, socket, (message) => this.#receive(message, peer), log);
    peer.presence = held?.presence;
    this.#byDevice.set(member.device, peer);
    held?.close();
    peer.closed.addEventListener('abort', () => {
      if (this.#byDevice.get(member.device) !== peer) return;
      this.#byDevice.delete(member.device);
      if (peer.presence && !signal.aborted) log.info({ peer: member.node }, 'lost a peer');
      this.changed.notify();
    });
    this.emit('found', peer);
    if (this.#presence) peer.send({ type: 'presence', presence: this.#presence });
  }

  #receive(message: Received<PeerMessage>, peer: Peer): void {
    if (message.type === 'presence') {
      if (!peer.presence) this.options.log.info({ peer: peer.node }, 'found a peer');
      if (!differs(peer.presence, message.presence)) return;
      peer.presence = message.presence;
      this.changed.notify();
    }
    this.emit('message', message, peer);
  }
}

function differs(a: Presence | undefined, b: Presence): boolean {
  return JSON.stringify(a) !== JSON.stringify(b);
}
