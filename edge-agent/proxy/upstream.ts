// The agent's way to the API server, and its knowledge of whether that works.
import { Readable } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { badRequest, StatusError } from '../../lib/kube/status.ts';
import { type Dial, dialTls, endpointOf } from '../../lib/net/dial.ts';
import type { HttpRequest, HttpResponse, Transport } from '../../lib/net/http.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { codeOf, messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, monotonicNow, Notifier, Scope } from '../../lib/runtime/tasks.ts';
import { type AgentConfig, readPem } from '../host/config.ts';
import type { NodeCredential } from '../host/node-credential.ts';
import type { Caller } from './caller.ts';
import { Connection, RefusedStreamError } from './connection.ts';

/** The API server gave no answer. */
export class UnreachableError extends StatusError {
  constructor(reason: string) {
    super(503, 'ServiceUnavailable', `this node cannot reach the API server: ${reason}`);
  }
}

/** A request is `impatient` when the agent has an answer of its own, so that doubt is reason enough to use that. */
export type Patience = 'patient' | 'impatient';

/** Only connections of the `node` kind carry the node's certificate. */
type Kind = 'node' | 'plain';

const MAX_ATTEMPTS = 3;
/** A node that boots with its link silently gone is served from its cache after this long. */
const SLOW_DIAL_MS = 400;

function kindOf(caller: Caller): Kind {
  return caller.kind === 'kubelet' ? 'node' : 'plain';
}

export class Upstream {
  /** When any of `reachable`, `isConnected` and `isInDoubt` may have changed. */
  readonly changed = new Notifier();
  readonly url: URL;
  /** Whether the API server's last word on the node's credential was 401. */
  refusesNode = false;
  #outage: { readonly since: number; readonly reason: string } | undefined;
  /** Undefined until the first one has succeeded. */
  #handshakeMs: number | undefined;
  #dialIsSlow = false;
  /** It is this kind that gets the patient attempt, or on a very slow link it would fail again at its next use. */
  #failedKind: Kind = 'node';
  readonly #lifetime = new Scope();
  readonly #connections: Record<Kind, Connection[]> = { node: [], plain: [] };
  readonly #opening: Partial<Record<Kind, Promise<void>>> = {};

  constructor(
    private readonly apiServer: AgentConfig['apiServer'],
    private readonly credential: NodeCredential,
    private readonly dial: Dial,
    private readonly timing: () => Timing,
    private readonly log: Logger,
    private readonly isMetered: () => boolean = () => false,
  ) {
    this.url = new URL(apiServer.url);
  }

  /** While this is false, requests fail at once. At the start it is assumed. */
  get reachable(): boolean {
    return !this.#outage;
  }

  /** Reachable, and not merely assumed to be. */
  get isConnected(): boolean {
    return this.reachable && this.#handshakeMs !== undefined;
  }

  /** How long it has been out of reach, or 0. */
  get outageMs(): number {
    return this.#outage ? monotonicNow() - this.#outage.since : 0;
  }

  /** Unlike `reachable`, this overlooks the moment that it takes to replace a dead connection. */
  get isUplinkUp(): boolean {
    return !this.#outage || monotonicNow() - this.#outage.since < this.timing().ping;
  }

  /** kubelet cannot wait to be sure. Any other caller would rather wait than be given old data for a hiccup. */
  isInDoubt(caller: Caller): boolean {
    if (!this.reachable || (this.#dialIsSlow && !this.isConnected)) return true;
    return caller.kind === 'kubelet' && (this.#dialIsSlow || this.#connections.node.some(({ isDoubted }) => isDoubted));
  }

  /** The path with whatever the server's URL puts before it. */
  pathOf(path: string): string {
    return this.url.pathname.replace(/\/$/, '') + path;
  }

  /** Sends as the caller. It throws `UnreachableError` when no answer comes. */
  transport(caller: Caller, patience: Patience = 'patient'): Transport {
    return async (request) => {
      // It outlives this call when there is a body to read, and then ends with the request's own signal.
      const call = new Scope(request.signal);
      using waiting = new Scope(call.signal);
      const giveUpIfInDoubt = (): void => {
        if (this.isInDoubt(caller)) call.abort(new UnreachableError(this.#outage?.reason ?? 'it is slow to answer'));
      };
      if (patience === 'impatient') {
        this.changed.subscribe(giveUpIfInDoubt, waiting.signal);
        giveUpIfInDoubt();
      }
      try {
        const response = await this.#sendAs(caller, { ...request, signal: call.signal }, patience);
        response.body.once('close', () => call.abort());
        return response;
      } catch (error) {
        call.abort();
        throw error;
      }
    };
  }

  /** A connection of its own, for a protocol upgrade, and the header that goes with it. */
  async dedicatedSocket(caller: Caller): Promise<{ server: TLSSocket; authorization: { authorization?: string } }> {
    this.#requireReachable();
    const authorization = await this.#authorization(caller, this.#lifetime.signal);
    const server = await this.#dial(kindOf(caller), 'http/1.1', 2 * this.timing().linkSilence).catch(
      (error: unknown) => {
        throw new UnreachableError(messageOf(error));
      },
    );
    return { server, authorization };
  }

  /** Connects at the start, and during an outage keeps trying. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => {
      this.#lifetime.abort();
      this.#closeAll('the agent is stopping');
    });
    this.credential.changed.subscribe(() => {
      for (const connection of this.#connections.node) connection.close(new Error('the node has a new certificate'));
    }, signal);
    const backoff = new Backoff(100, this.timing().report / 4);
    await this.#open('node');
    while ((await this.changed.until(() => !this.reachable, signal)) && !signal.aborted) {
      await this.#open(this.#failedKind);
      if (this.reachable) backoff.reset();
      else await backoff.wait(signal);
    }
  }

  async #sendAs(caller: Caller, request: HttpRequest, patience: Patience): Promise<HttpResponse> {
    request.signal.throwIfAborted();
    this.#requireReachable();
    const headers = {
      'user-agent': 'rockpool-agent',
      ...request.headers,
      ...(await this.#authorization(caller, request.signal)),
    };
    const watchful = patience === 'impatient' && caller.kind === 'kubelet';
    const path = this.pathOf(request.path);
    const response = await this.#send(kindOf(caller), { ...request, path, headers }, watchful);
    // An error of the server's own says nothing of the credential.
    if (caller.kind === 'bearer' && response.status < 429) caller.judged(response.status !== 401);
    if (caller.kind === 'kubelet' && response.status < 429) this.refusesNode = response.status === 401;
    if (caller.kind === 'kubelet' && response.status === 401) this.credential.rejected();
    return response;
  }

  async #authorization(caller: Caller, signal: AbortSignal): Promise<{ authorization?: string }> {
    if (caller.kind === 'anonymous') return {};
    if (caller.kind === 'bearer') return { authorization: await caller.authorization(signal) };
    // An exec plugin may need the same link.
    const authorization = await this.credential.authorization().catch((error: unknown) => {
      throw new UnreachableError(messageOf(error));
    });
    return authorization ? { authorization } : {};
  }

  async #send(kind: Kind, request: HttpRequest, watchful: boolean): Promise<HttpResponse> {
    for (let attempt = 1; ; attempt++) {
      let connection = await this.#connection(kind, request.signal);
      // Another request may have taken its last stream meanwhile. One too many would wait for a watch to end.
      while (!connection.hasRoom) connection = await this.#connection(kind, request.signal);
      try {
        return await connection.send(request, watchful);
      } catch (error) {
        request.signal.throwIfAborted();
        // A caller's own fault must not pass for an outage, which would get it the answers that are meant for one.
        if (codeOf(error) === 'ERR_HTTP2_HEADER_SINGLE_VALUE') throw badRequest(messageOf(error));
        const repeatable = request.method === 'GET' || error instanceof RefusedStreamError;
        if (!repeatable || request.body instanceof Readable || attempt === MAX_ATTEMPTS) {
          throw new UnreachableError(messageOf(error));
        }
      }
    }
  }

  async #connection(kind: Kind, signal: AbortSignal): Promise<Connection> {
    using waiting = new Scope(signal);
    for (;;) {
      signal.throwIfAborted();
      this.#requireReachable();
      const connection = this.#connections[kind].find(({ hasRoom }) => hasRoom);
      if (connection) return connection;
      await Promise.race([this.#open(kind), this.changed.next(waiting.signal)]);
    }
  }

  #open(kind: Kind): Promise<void> {
    this.#opening[kind] ??= this.#connect(kind).finally(() => delete this.#opening[kind]);
    return this.#opening[kind];
  }

  async #connect(kind: Kind): Promise<void> {
    const setSlow = (slow: boolean): void => {
      if (kind === 'node') this.#dialIsSlow = slow;
      this.changed.notify();
    };
    const startedAt = monotonicNow();
    const slow = setTimeout(setSlow, Math.max(SLOW_DIAL_MS, 2 * (this.#handshakeMs ?? 0)), true);
    try {
      // An attempt during an outage is more patient, or a very slow link would never be found to work.
      const socket = await this.#dial(kind, 'h2', this.timing().linkSilence * (this.reachable ? 1 : 3));
      this.#adopt(kind, socket, monotonicNow() - startedAt);
    } catch (error) {
      this.#failedKind = kind;
      this.#fail(messageOf(error));
    }
    clearTimeout(slow);
    setSlow(false);
  }

  #adopt(kind: Kind, socket: TLSSocket, handshakeMs: number): void {
    if (socket.alpnProtocol !== 'h2') {
      socket.destroy();
      throw new Error(`${this.url.host} does not offer HTTP/2. A load balancer before it must pass TLS through`);
    }
    // A handshake that began during an outage says how long that lasted, not how fast the link is.
    this.#handshakeMs = this.#outage ? (this.#handshakeMs ?? 0) : handshakeMs;
    // The longer wait is client-go's. kubelet's connection finds a dead link for both, unless bytes matter more.
    const idleMs = (): number => this.timing().report * (kind === 'node' && !this.isMetered() ? 1.5 : 3);
    const connection = new Connection(this.url, socket, this.timing(), idleMs, this.#handshakeMs / 3, {
      doubt: () => this.changed.notify(),
      silence: () => {
        this.#fail('the connection went silent');
        // The others took the same path.
        this.#closeAll('the connection went silent');
      },
    });
    this.#connections[kind] = [...this.#connections[kind].filter(({ isOpen }) => isOpen), connection];
    if (this.#outage) this.log.info('the API server is reachable');
    this.#outage = undefined;
  }

  #fail(reason: string): void {
    const was = this.#outage;
    this.#outage = { since: was?.since ?? monotonicNow(), reason };
    if (reason !== was?.reason && !this.#lifetime.signal.aborted)
      this.log.warn({ reason }, 'the API server is unreachable');
    if (!was) this.changed.notify();
  }

  #closeAll(reason: string): void {
    for (const connection of Object.values(this.#connections).flat()) connection.close(new Error(reason));
  }

  #requireReachable(): void {
    if (this.#outage) throw new UnreachableError(this.#outage.reason);
  }

  async #dial(kind: Kind, protocol: string, timeoutMs: number): Promise<TLSSocket> {
    using scope = new Scope(this.#lifetime.signal, timeoutMs);
    const { caFile, serverName: servername } = this.apiServer;
    const ca = await readPem(caFile, 'apiServer.caFile');
    const options = {
      ca,
      servername,
      ALPNProtocols: [protocol],
      ...(kind === 'node' && (await this.credential.tls())),
    };
    return await dialTls(this.dial, endpointOf(this.url), options, scope.signal);
  }
}
