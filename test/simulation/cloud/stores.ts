// DynamoDB and S3, in memory.
import type { Blobs } from '../../../functions/platform/ports.ts';
import type { Item, KeyRange, Partition, Table } from '../../../functions/platform/table.ts';
import { START, world } from '../engine/world.ts';
import type { Weather } from './weather.ts';

export const BLOBS_HOST = 'blobs';

/** As DynamoDB's marshalling leaves it. */
function withoutUndefined(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  if (Array.isArray(value)) return value.map(withoutUndefined);
  const copy: Record<string, unknown> = {};
  for (const [name, member] of Object.entries(value)) if (member !== undefined) copy[name] = withoutUndefined(member);
  return copy;
}

export class SimulatedTable implements Table {
  isDown = false;
  readonly #partitions = new Map<string, Map<string, Item<unknown>>>();
  readonly #watchers = new Map<string, (key: string) => void>();
  #revision = 0;

  constructor(private readonly weather: Weather) {}

  get<T>(partition: Partition<T>, key: string): Promise<Item<T> | undefined> {
    return this.#call('a read', () => this.peek(partition, key));
  }

  query<T>(partition: Partition<T>, range: KeyRange = {}): Promise<Item<T>[]> {
    const { prefix = '', after = '', through, descending, limit } = range;
    const isInRange = (key: string): boolean => key.startsWith(prefix) && key > after && (!through || key <= through);
    return this.#call('a query', () => {
      const keys = [...this.#itemsOf(partition).keys()].filter(isInRange).sort();
      return (descending ? keys.reverse() : keys).slice(0, limit).flatMap((key) => this.peek(partition, key) ?? []);
    });
  }

  put<T>(partition: Partition<T>, key: string, value: T, over: Item<T> | undefined): Promise<Item<T> | undefined> {
    return this.#call('a write', () => {
      if (this.#itemsOf(partition).get(key)?.revision === over?.revision) return this.set(partition, key, value);
      world.reached.add(`a race for ${partition.name}`);
      return undefined;
    });
  }

  delete(partition: Partition<unknown>, key: string): Promise<void> {
    return this.#call('a delete', () => void this.#itemsOf(partition).delete(key));
  }

  /** This and the next two are for the scenario. They take no time, and never fail. */
  peek<T>(partition: Partition<T>, key: string): Item<T> | undefined {
    return this.#itemsOf(partition).get(key);
  }

  set<T>(partition: Partition<T>, key: string, value: T): Item<T> {
    const item = { key, value: partition.schema.parse(withoutUndefined(value)), revision: ++this.#revision };
    this.#itemsOf(partition).set(key, item);
    this.#watchers.get(partition.name)?.(key);
    return { ...item, value };
  }

  watch<T>(partition: Partition<T>, written: (value: T) => void): void {
    this.#watchers.set(partition.name, (key) => {
      const item = this.peek(partition, key);
      if (item) written(item.value);
    });
  }

  #call<T>(what: string, effect: () => T): Promise<T> {
    return this.weather.call(what, () => {
      if (this.isDown) throw new Error('the table is down');
      return effect();
    });
  }

  /** A value is parsed when it is written, by the schema that goes with the partition's name. */
  #itemsOf<T>({ name }: Partition<T>): Map<string, Item<T>> {
    const items = this.#partitions.get(name) ?? new Map();
    this.#partitions.set(name, items);
    return items;
  }
}

export function simulatedBlobs(weather: Weather): Blobs {
  const blobs = new Map<string, { readonly content: Buffer; readonly writtenAt: number }>();
  world.network.origins.set(BLOBS_HOST, ({ url }, respond) => {
    const chunk = blobs.get(url.pathname.slice(1))?.content;
    respond(world.noise.chance(weather.throttling) ? { status: 503 } : { status: chunk ? 200 : 404, chunk });
  });
  const list = (prefix: string) =>
    [...blobs].filter(([key]) => key.startsWith(prefix)).map(([key, { writtenAt }]) => ({ key, writtenAt }));
  return {
    presign: async (key) => `https://${BLOBS_HOST}/${key}`,
    get: (key) => weather.call('a download', () => blobs.get(key)?.content),
    list: (prefix) => weather.call('a listing', () => list(prefix)),
    put: (key, content) =>
      weather.call('an upload', () => void blobs.set(key, { content, writtenAt: START + world.now })),
    delete: (key) => weather.call('a delete', () => void blobs.delete(key)),
  };
}
