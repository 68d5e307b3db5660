// One HTTP/2 connection to the API server. Requests share it, as they do in kubelet, which saves a handshake for
// every watch; and it notices when the link dies without a word.
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from 'node:http2';
import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import type { HttpRequest, HttpResponse } from '../../lib/net/http.ts';
import type { Timing } from '../../lib/protocol/timing.ts';
import { sleep } from '../../lib/runtime/tasks.ts';

const STREAM_WINDOW_BYTES = 512 * 1024;
const CONNECTION_WINDOW_BYTES = 4 * 1024 * 1024;
/** More than any request that the agent takes, because a request over this retires the connection for all callers. */
const MAX_HEADER_BLOCK_BYTES = 2 * 1024 * 1024;
/** The least that an API server allows. */
const ASSUMED_STREAM_LIMIT = 100;
/** The watchdog looks this many times in a `linkSilence`. */
const LOOKS = 8;

/** The least time that an answer is waited for before a ping asks whether the link is there, and then before it is doubted. */
const [PING_AFTER_MS, DOUBT_AFTER_MS] = [200, 450];

/** The server did not start on the request, so it is safe to send again. */
export class RefusedStreamError extends Error {}

export class Connection {
  readonly #session: ClientHttp2Session;
  #streams = 0;
  #awaitingHeaders = 0;
  #bytesRead = 0;
  /** Looks since anything arrived. Counting them, not time, keeps a pause in this process from killing the link. */
  #quietLooks = 0;
  #looksSincePing: number | undefined;
  #doubted = false;
  #probing = false;

  constructor(
    url: URL,
    private readonly socket: TLSSocket,
    private readonly timing: Timing,
    /** How long its watches may be quiet before a ping asks after them. */
    private readonly idleMs: () => number,
    /** At first, as the handshake suggests. */
    private roundTripMs: number,
    private readonly on: { readonly doubt: () => void; readonly silence: () => void },
  ) {
    const settings = { initialWindowSize: STREAM_WINDOW_BYTES, enablePush: false };
    const limits = { maxSessionMemory: 64, maxSendHeaderBlockLength: MAX_HEADER_BLOCK_BYTES };
    this.#session = connect(url.origin, { createConnection: () => socket, settings, ...limits });
    this.#session.once('connect', () => this.isOpen && this.#session.setLocalWindowSize(CONNECTION_WINDOW_BYTES));
    // Each stream reports the failure to its own reader.
    this.#session.on('error', () => {});
    // Left to itself, Node ends the streams of a lost connection cleanly, as if their answers were whole.
    const lost = (error?: unknown): void =>
      this.#session.destroy(error instanceof Error ? error : new Error('the connection was closed'));
    socket.prependListener('error', lost).prependListener('close', lost);
    const watchdog = setInterval(() => this.#look(), timing.linkSilence / LOOKS);
    this.#session.once('close', () => clearInterval(watchdog));
  }

  /** It may still be finishing requests, and yet take no new one. */
  get isOpen(): boolean {
    return !this.#session.destroyed;
  }

  /** Whether a ping has gone unanswered for several round trips. That is quick to know, and often wrong. */
  get isDoubted(): boolean {
    return this.#doubted && this.isOpen;
  }

  get hasRoom(): boolean {
    const limit = Math.min(this.#session.remoteSettings?.maxConcurrentStreams ?? ASSUMED_STREAM_LIMIT, 1000);
    return this.#isActive && this.#streams < limit;
  }

  /** After the server's GOAWAY, Node lets requests finish, but sends neither a new one nor a ping. */
  get #isActive(): boolean {
    return this.isOpen && !this.#session.closed;
  }

  /** A `watchful` request finds out quickly whether the link is in doubt, at the cost of a ping. */
  send({ method, path, headers, body, signal }: HttpRequest, watchful: boolean): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stream = this.#session.request({ ...headers, ':method': method, ':path': path }, { endStream: !body });
      const cancel = (): void => {
        // A stream that has ended both ways is about to close, and a reset would cost two more packets.
        if (stream.readableEnded && stream.writableFinished) return;
        stream.destroy(new Error('the request was cancelled', { cause: signal.reason }));
      };
      this.#track(stream);
      if (watchful) void this.#probe();
      signal.addEventListener('abort', cancel);
      let isAnswered = false;
      const fail = (error?: Error): void => {
        if (isAnswered) return;
        const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
        if (signal.aborted) reject(signal.reason);
        else reject(refused ? new RefusedStreamError() : (error ?? new Error('the API server closed the stream')));
      };
      stream.on('error', fail).on('close', () => {
        signal.removeEventListener('abort', cancel);
        fail();
      });
      stream.once('response', (received) => {
        isAnswered = true;
        const plain = Object.fromEntries(Object.entries(received).filter(([name]) => !name.startsWith(':')));
        resolve({ status: received[':status'] ?? 0, headers: plain, body: stream });
      });
      if (body instanceof Readable) {
        body.on('error', (error) => stream.destroy(error)).pipe(stream);
        // The server may answer before it has read the body, and the client hears that only once it has sent the rest.
        const discardRest = (): void => void body.unpipe(stream).resume();
        stream.once('aborted', discardRest).once('close', discardRest);
      } else if (body) stream.end(body);
    });
  }

  close(reason: Error): void {
    this.#session.destroy(reason);
    this.socket.destroy();
  }

  #track(stream: ClientHttp2Stream): void {
    if (this.#awaitingHeaders === 0) this.#quietLooks = 0;
    this.#streams++;
    this.#awaitingHeaders++;
    let answered = false;
    const answer = (): void => {
      if (!answered) this.#awaitingHeaders--;
      answered = true;
    };
    stream.once('response', answer).once('close', () => {
      // A request that was given up on unanswered is a reason to ask whether anyone is there.
      if (!answered) this.#ping();
      answer();
      this.#streams--;
    });
  }

  async #probe(): Promise<void> {
    if (this.#probing) return;
    this.#probing = true;
    const { bytesRead } = this.socket;
    const staysSilent = async (ms: number): Promise<boolean> => {
      await sleep(ms);
      // After a pause in this process, timers fire before what arrived meanwhile has been read.
      await setImmediate();
      return this.isOpen && this.socket.bytesRead === bytesRead;
    };
    if (await staysSilent(Math.max(PING_AFTER_MS, 2 * this.roundTripMs))) {
      this.#ping();
      if (await staysSilent(Math.max(DOUBT_AFTER_MS, 3 * this.roundTripMs))) this.#setDoubted(true);
    }
    this.#probing = false;
  }

  #setDoubted(doubted: boolean): void {
    if (doubted === this.#doubted) return;
    this.#doubted = doubted;
    this.on.doubt();
  }

  /** Any byte counts as life, since on a thin link a ping's answer may wait behind a large list. */
  #look(): void {
    if (this.socket.bytesRead !== this.#bytesRead) {
      this.#bytesRead = this.socket.bytesRead;
      this.#quietLooks = 0;
      this.#looksSincePing = undefined;
      this.#setDoubted(false);
      return;
    }
    const quietMs = (++this.#quietLooks * this.timing.linkSilence) / LOOKS;
    if (this.#looksSincePing !== undefined) {
      if (++this.#looksSincePing >= LOOKS - 2) this.on.silence();
    } else if (quietMs >= (this.#awaitingHeaders > 0 ? this.timing.linkSilence / 4 : this.idleMs())) {
      if (this.#streams > 0 && this.#isActive) this.#ping();
      // An idle connection is not worth the bytes that would keep it known to be good, and a retired one cannot be.
      else if (quietMs >= this.timing.grace) this.close(new Error('the connection was idle'));
    }
  }

  #ping(): void {
    if (!this.#isActive || this.#looksSincePing !== undefined) return;
    this.#looksSincePing = 0;
    this.#session.ping((error, ms) => {
      if (error) return;
      this.roundTripMs = (this.roundTripMs + Math.min(ms, this.timing.report)) / 2;
      this.#setDoubted(false);
    });
  }
}
