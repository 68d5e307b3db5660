// Serves a client's laps from one long watch at the API server, since opening each anew costs up to a kilobyte.
import { Readable } from 'node:stream';
import { MAX_OBJECT_BYTES, readObject } from '../../../lib/kube/object.ts';
import { memberValue, splitObjects } from '../../../lib/kube/raw-json.ts';
import { isSameResource, NODES, PODS } from '../../../lib/kube/resources.ts';
import type { HttpRequest, HttpResponse, Transport } from '../../../lib/net/http.ts';
import type { Timing } from '../../../lib/protocol/timing.ts';
import { monotonicNow, Notifier, Scope } from '../../../lib/runtime/tasks.ts';
import { onlyNameOf } from '../../cache/holding.ts';
import { type Caller, credentialOf } from '../caller.ts';
import { acceptedForms } from './forms.ts';
import { type Lap, LONGEST_RUN_MS, lapOf } from './laps.ts';
import { parsePlace, parseRead, type Read } from './read.ts';

const NEWLINE = Buffer.from('\n');

/** Empty for an event that gives no version to go on from, such as an error. */
function versionAfter(event: Buffer): string {
  try {
    return readObject(memberValue(event, 'object') ?? event).resourceVersion;
  } catch {
    return '';
  }
}

class LongWatch {
  readonly #events: Readable;
  readonly #changed = new Notifier();

  constructor(
    readonly response: HttpResponse,
    /** Aborting it closes the watch. */
    readonly life: Scope,
    /** No lap may last beyond this. */
    public endsAt: number,
    /** Where its client would go on from. */
    public cursor: string,
  ) {
    const events = splitObjects(response.body, { depth: 1, maxBytes: MAX_OBJECT_BYTES, keepRest: false });
    this.#events = Readable.from(events);
    for (const name of ['readable', 'error', 'close']) this.#events.on(name, () => this.#changed.notify());
  }

  get isOpen(): boolean {
    return !this.#events.destroyed && !this.response.body.destroyed;
  }

  /** Whole events, so that a lap never ends inside one. What it does not take is left for the next. */
  async *until(signal: AbortSignal): AsyncGenerator<Buffer> {
    while (!signal.aborted && !this.#events.readableEnded) {
      if (this.#events.errored) throw this.#events.errored;
      const event: Buffer | null = this.#events.read();
      if (event) {
        this.cursor = versionAfter(event);
        yield Buffer.concat([event, NEWLINE]);
      } else await this.#changed.next(signal);
    }
  }
}

function mayLengthen(caller: Caller, read: Read, accept: string | undefined, query: URLSearchParams): boolean {
  // In a metered pool, this may be the only request by which the API server still judges the node's credential.
  if (caller.kind === 'kubelet' && isSameResource(read.resource, PODS)) return false;
  // A table's columns come with the first event of a watch only.
  const [form] = acceptedForms(read, accept, query);
  return form === 'object' || form === 'metadata';
}

/** What all the laps of a run ask for. */
function runPath(pathname: string, read: Read, asked: URLSearchParams): string {
  const query = new URLSearchParams(asked);
  for (const name of ['resourceVersion', 'timeout']) query.delete(name);
  query.set('timeoutSeconds', String(LONGEST_RUN_MS / 1000));
  // A bookmark is an empty object, which for a Node is 450 bytes. An hour of those costs more than listing it again.
  if (isSameResource(read.resource, NODES) && onlyNameOf(read)) query.delete('allowWatchBookmarks');
  return `${pathname}?${query}`;
}

export class LongWatches {
  /** Those that are between two laps, by who asked what, and their cursor. */
  readonly #resting = new Map<string, { readonly watch: LongWatch; readonly timer: NodeJS.Timeout }>();

  /** All that are open, with whose credential. */
  readonly #owners = new Map<LongWatch, string>();

  constructor(private readonly timing: () => Timing) {}

  /** For reads that `parseRead` takes. All but laps go to `send` as they are. */
  transport(caller: Caller, upstream: Transport): Transport {
    const owner = credentialOf(caller);
    // After any refusal the caller's rights may have changed, so each of its next laps is put to the API server.
    const send: Transport = async (request) => {
      const response = await upstream(request);
      if (response.status === 401 || response.status === 403)
        for (const [watch, whose] of this.#owners) if (whose === owner) watch.endsAt = 0;
      return response;
    };
    return async (request) => {
      const { pathname, searchParams } = new URL(request.path, 'https://agent');
      const { accept, 'user-agent': userAgent } = request.headers ?? {};
      const place = parsePlace(pathname);
      const read = place && parseRead(place, searchParams);
      const lap = read && lapOf(read, this.timing());
      if (!read || !lap || !mayLengthen(caller, read, accept?.toString(), searchParams)) return send(request);

      request.signal.throwIfAborted();
      const path = runPath(pathname, read, searchParams);
      const run = JSON.stringify([owner, userAgent, accept, path]);
      const rested = this.#take(run + lap.after);
      if (rested?.isOpen && monotonicNow() + lap.ms <= rested.endsAt) return this.#lend(rested, run, lap, request);
      rested?.life.abort();
      return this.#open(send, { ...request, path: `${path}&resourceVersion=${lap.after}` }, owner, run, lap);
    };
  }

  async #open(send: Transport, request: HttpRequest, owner: string, run: string, lap: Lap): Promise<HttpResponse> {
    const life = new Scope();
    const endsAt = monotonicNow() + LONGEST_RUN_MS;
    const close = (): void => life.abort(request.signal.reason);
    request.signal.addEventListener('abort', close);
    const { 'accept-encoding': _, ...headers } = request.headers ?? {};
    const response = await send({ ...request, headers, signal: life.signal });
    if (response.status !== 200) return response;
    request.signal.throwIfAborted();
    request.signal.removeEventListener('abort', close);
    const watch = new LongWatch(response, life, endsAt, lap.after);
    this.#owners.set(watch, owner);
    life.signal.addEventListener('abort', () => this.#owners.delete(watch));
    return this.#lend(watch, run, lap, request);
  }

  /** The watch closes with the request, unless the lap has run its time by then. */
  #lend(watch: LongWatch, run: string, { ms }: Lap, { signal }: HttpRequest): HttpResponse {
    const lap = new Scope(signal, ms);
    const close = (): void => watch.life.abort(signal.reason);
    signal.addEventListener('abort', close);
    const rest = (): void => {
      signal.removeEventListener('abort', close);
      this.#rest(run + watch.cursor, watch);
    };
    async function* events(): AsyncGenerator<Buffer> {
      yield* watch.until(lap.signal);
      signal.throwIfAborted();
      if (watch.isOpen && watch.cursor) rest();
    }
    const { date: _, ...headers } = watch.response.headers;
    return { status: 200, headers, body: Readable.from(events(), { objectMode: false }) };
  }

  #rest(key: string, watch: LongWatch): void {
    const close = (): void => this.#take(key)?.life.abort();
    // Two instances of a program may stop at the same place.
    close();
    this.#resting.set(key, { watch, timer: setTimeout(close, this.timing().reply).unref() });
  }

  #take(key: string): LongWatch | undefined {
    const resting = this.#resting.get(key);
    this.#resting.delete(key);
    clearTimeout(resting?.timer);
    return resting?.watch;
  }
}
