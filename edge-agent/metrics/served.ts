// Counts the bytes of the agent's answers by client, resource and source, and from them what the uplink was spared.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { qualifiedName } from '../../lib/kube/resources.ts';
import { clientOf } from '../proxy/caller.ts';
import { parsePlace } from '../proxy/reads/read.ts';

export type SourceName = 'upstream' | 'replica' | 'cache';

export interface Tally {
  readonly client: string;
  readonly resource: string;
  requests: number;
  readonly bytes: Partial<Record<SourceName, number>>;
}

/** Callers choose both labels, so they are bounded. No client has more than its share of the pairs. */
export const MAX_CLIENTS = 24;
export const MAX_RESOURCES_PER_CLIENT = 24;
const OTHER = '_other';
const MAX_LABEL_LENGTH = 100;

/** The API server compresses a list above this size, to about a tenth, and never a watch. */
const COMPRESSED_ABOVE = 128 * 1024;
const COMPRESSED_SHARE = 0.1;

function bounded(label: string, known: ReadonlyMap<string, unknown>, most: number, mayAdd: boolean): string {
  const isPlain = label.length <= MAX_LABEL_LENGTH && /^[a-z0-9][\w.+/-]*$/.test(label);
  return known.has(label) || (mayAdd && isPlain && known.size < most) ? label : OTHER;
}

function resourceOf(path: string): string {
  const place = parsePlace(path);
  if (!place) return 'none';
  return qualifiedName(place.resource) + (place.subresource ? `/${place.subresource}` : '');
}

/** One answer under way. Its socket keeps the count, so nothing is done for each chunk. */
interface Answer {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly path: string;
  source: SourceName;
  /** What the socket had written when it was last looked at. Undefined while an earlier answer has the socket. */
  mark: number | undefined;
  tally?: Tally;
  /** Of a list, whose worth is known only at its end. */
  spared?: number;
}

export class Served {
  readonly #byClient = new Map<string, Map<string, Tally>>();
  readonly #open = new Set<Answer>();
  #spared = 0;
  #isLinked = true;

  /** Says whether the API server can be reached. */
  link(isLinked: boolean): void {
    if (isLinked !== this.#isLinked) this.#settleAll();
    this.#isLinked = isLinked;
  }

  get tallies(): Tally[] {
    this.#settleAll();
    return [...this.#byClient.values()].flatMap((tallies) => [...tallies.values()]);
  }

  /** What the replica has served while its clients could have had it over the uplink instead. */
  get spared(): number {
    this.#settleAll();
    return Math.round(this.#spared);
  }

  /** Returns the way to say where the answer's further bytes come from. */
  follow(
    request: IncomingMessage,
    response: ServerResponse,
    path: string,
    isWatch: boolean,
  ): (source: SourceName) => void {
    const source = this.#isLinked ? 'upstream' : 'cache';
    const mark = response.socket?.bytesWritten;
    const answer: Answer = { request, response, path, source, mark, spared: isWatch ? undefined : 0 };
    this.#open.add(answer);
    if (mark === undefined)
      response.once('socket', () => {
        answer.mark = request.socket.bytesWritten;
      });
    // Ahead of the server's own listener, which hands the socket to the next answer.
    response.prependOnceListener('finish', () => this.#close(answer)).once('close', () => this.#close(answer));
    // An answer that never had the socket gets neither event.
    request.once('close', () => answer.mark === undefined && request.socket.destroyed && this.#open.delete(answer));
    let isNamed = false;
    return (next) => {
      // What is written before a source is first named, such as a watch's headers, goes with that source.
      if (isNamed) this.#settle(answer);
      isNamed = true;
      answer.source = next;
    };
  }

  #settleAll(): void {
    for (const answer of this.#open) this.#settle(answer);
  }

  #close(answer: Answer): void {
    if (!this.#open.delete(answer)) return;
    this.#settle(answer);
    const { spared = 0, request } = answer;
    const wouldShrink = spared > COMPRESSED_ABOVE && /\bgzip\b/.test(request.headers['accept-encoding'] ?? '');
    this.#spared += wouldShrink ? spared * COMPRESSED_SHARE : spared;
  }

  #settle(answer: Answer): void {
    const { mark, source, request } = answer;
    const bytes = mark === undefined ? 0 : request.socket.bytesWritten - mark;
    if (mark === undefined || !(bytes > 0)) return;
    answer.mark = mark + bytes;
    answer.tally ??= this.#tallyOf(answer);
    answer.tally.bytes[source] = (answer.tally.bytes[source] ?? 0) + bytes;
    if (source !== 'replica' || !this.#isLinked) return;
    if (answer.spared === undefined) this.#spared += bytes;
    else answer.spared += bytes;
  }

  #tallyOf({ request, response, path }: Answer): Tally {
    // Whoever is refused, or asks for what does not exist, uses up no label.
    const mayAdd = response.statusCode < 400 && request.headers.authorization !== undefined;
    const client = bounded(clientOf(request.headers), this.#byClient, MAX_CLIENTS, mayAdd);
    const tallies = this.#byClient.get(client) ?? new Map<string, Tally>();
    const resource = bounded(resourceOf(path), tallies, MAX_RESOURCES_PER_CLIENT, mayAdd);
    const tally = tallies.get(resource) ?? { client, resource, requests: 0, bytes: {} };
    this.#byClient.set(client, tallies.set(resource, tally));
    tally.requests++;
    return tally;
  }
}
