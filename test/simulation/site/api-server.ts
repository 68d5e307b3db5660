// As much of an API server as the functions use: get, list, watch and patch, with resource versions and their conflicts.
import type { Weather } from '../cloud/weather.ts';
import type { Origin, Part, Request } from '../engine/network.ts';
import { START, world } from '../engine/world.ts';

export const API_HOST = 'api-server';

export type Json = Record<string, unknown>;

export interface Write {
  readonly collection: string;
  readonly name: string;
  readonly version: number;
  readonly at: number;
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
  readonly json: string;
}

const isJson = (value: unknown): value is Json => typeof value === 'object' && value !== null && !Array.isArray(value);
const reply = (json: string, status = 200): Part => ({ status, chunk: Buffer.from(json) });
const statusOf = (code: number): string =>
  JSON.stringify({ kind: 'Status', status: 'Failure', message: `${code}`, code });
const eventOf = (type: string, json: string): Part => ({
  ...reply(`{"type":"${type}","object":${json}}\n`),
  more: true,
});

function merged(target: unknown, patch: unknown): unknown {
  if (!isJson(patch)) return patch;
  const result = isJson(target) ? { ...target } : {};
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete result[name];
    else result[name] = merged(result[name], value);
  }
  return result;
}

export class ApiServer {
  /** Every write there has been. */
  readonly history: Write[] = [];
  /** Told of each patch that a function makes. */
  onPatch: (collection: string, name: string) => void = () => {};
  readonly #collections = new Map<string, Map<string, Write>>();
  readonly #watches = new Set<{ readonly collection: string; readonly respond: (part: Part) => void }>();
  #compactedAt = 0;

  constructor(private readonly weather: Weather) {
    world.network.origins.set(API_HOST, this.#serve);
  }

  read(collection: string, name: string): unknown {
    return JSON.parse(this.#objectsOf(collection).get(name)?.json ?? 'null');
  }

  versionOf(collection: string, name: string): number | undefined {
    return this.#objectsOf(collection).get(name)?.version;
  }

  /** Creates the object if need be. Lists are replaced whole. */
  patch(collection: string, name: string, patch: Json): void {
    const before = this.read(collection, name);
    this.#write(collection, name, before ? 'MODIFIED' : 'ADDED', merged(before, patch));
  }

  delete(collection: string, name: string): void {
    const before = this.read(collection, name);
    if (before) this.#write(collection, name, 'DELETED', before);
  }

  /** It ends its watches, as politely as ever, and forgets the events that they would resume from. */
  restart(): void {
    this.#compactedAt = this.history.length;
    for (const { respond } of this.#watches) respond({ status: 200 });
    this.#watches.clear();
  }

  #write(collection: string, name: string, type: Write['type'], object: unknown): void {
    const version = this.history.length + 1;
    const json = JSON.stringify(merged(object, { metadata: { name, resourceVersion: String(version) } }));
    const write = { collection, name, version, at: world.now, type, json };
    this.history.push(write);
    if (type === 'DELETED') this.#objectsOf(collection).delete(name);
    else this.#objectsOf(collection).set(name, write);
    for (const watch of this.#watches) if (watch.collection === collection) watch.respond(eventOf(type, json));
  }

  #objectsOf(collection: string): Map<string, Write> {
    const objects = this.#collections.get(collection) ?? new Map();
    this.#collections.set(collection, objects);
    return objects;
  }

  readonly #serve: Origin = (request, respond) => {
    if (world.noise.chance(this.weather.throttling / 2)) return respond(reply(statusOf(429), 429));
    const { pathname, searchParams: query } = request.url;
    const [, collection = '', name] = /(nodes|leases|pods|services|endpointslices)(?:\/([^/]+))?/.exec(pathname) ?? [];
    if (name) return respond(this.#serveObject(collection, name, request));
    if (query.has('watch')) return this.#watch(collection, query, respond);
    const node = query.get('fieldSelector')?.replace('spec.nodeName=', '');
    const all = [...this.#objectsOf(collection).values()].map(({ json }) => json);
    const items = all.filter((json) => !node || json.includes(`"nodeName":"${node}"`));
    respond(reply(`{"metadata":{"resourceVersion":"${this.history.length}"},"items":[${items.join()}]}`));
  };

  #serveObject(collection: string, name: string, { method, body }: Request): Part {
    const version = this.versionOf(collection, name);
    if (!version) return reply(statusOf(404), 404);
    if (method === 'PATCH') {
      const patch = JSON.parse(String(body));
      if (Number(patch.metadata?.resourceVersion ?? version) !== version) return reply(statusOf(409), 409);
      this.patch(collection, name, patch);
      this.onPatch(collection, name);
    }
    return reply(this.#objectsOf(collection).get(name)?.json ?? '');
  }

  #watch(collection: string, query: URLSearchParams, respond: (part: Part) => void): void {
    const after = Number(query.get('resourceVersion'));
    if (after < this.#compactedAt) {
      world.reached.add('a watch that is too old');
      respond({ ...eventOf('ERROR', statusOf(410)), more: false });
      return;
    }
    const missed = this.history.slice(after).filter((write) => write.collection === collection);
    for (const { type, json } of missed) respond(eventOf(type, json));
    const watch = { collection, respond };
    this.#watches.add(watch);
    world.director.after(1000 * Number(query.get('timeoutSeconds')), () => {
      const bookmark = eventOf('BOOKMARK', `{"metadata":{"resourceVersion":"${this.history.length}"}}`);
      if (this.#watches.delete(watch)) respond({ ...bookmark, more: false });
    });
  }
}

/** The time as the API server records it, in whole seconds. */
export const serverTime = (): string => new Date(START + world.now - (world.now % 1000)).toISOString();
