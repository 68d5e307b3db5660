// The fleet's one DynamoDB table. Every write is to a single item, and is made conditional on the revision that
// its writer read; nothing needs a transaction, a stream or a time to live.
import type { z } from 'zod';
import { Backoff } from '../../lib/runtime/tasks.ts';

const MAX_UPDATE_ATTEMPTS = 25;

/** Where items of one kind live, and what they hold. */
export interface Partition<T> {
  readonly name: string;
  readonly schema: z.ZodType<T>;
  /** Stored as one string, for values with long lists and no bytes. The SDK is slow over many small attributes. */
  readonly asJson?: boolean;
  /** With `asJson`, a bulky part of the value that has an attribute of its own, for a reader to leave behind. */
  readonly aside?: { split(value: T): [main: unknown, aside: unknown]; join(main: unknown, aside: unknown): unknown };
  /** For a schema that only reads. A query then fetches only these fields, or of JSON all that is not set aside. */
  readonly fields?: readonly string[];
}

export interface Item<T> {
  readonly key: string;
  readonly value: T;
  readonly revision: number;
}

export interface KeyRange {
  /** Either a prefix, or the key to start after. */
  readonly prefix?: string;
  readonly after?: string;
  /** The last key to read. It goes with `after`, and with neither a prefix nor descending order. */
  readonly through?: string;
  readonly descending?: boolean;
  readonly limit?: number;
}

/** Reads are strongly consistent. */
export interface Table {
  get<T>(partition: Partition<T>, key: string): Promise<Item<T> | undefined>;
  /** In the order of their keys. */
  query<T>(partition: Partition<T>, range?: KeyRange): Promise<Item<T>[]>;
  /** Writes only if the item is still as it was read, or still absent. Returns undefined if another write came first. */
  put<T>(partition: Partition<T>, key: string, value: T, over: Item<T> | undefined): Promise<Item<T> | undefined>;
  delete(partition: Partition<unknown>, key: string): Promise<void>;
}

export function valuesByKey<T>(items: readonly Item<T>[]): Map<string, T> {
  return new Map(items.map(({ key, value }) => [key, value]));
}

export async function readAll<T>(table: Table, partition: Partition<T>): Promise<Map<string, T>> {
  return valuesByKey(await table.query(partition));
}

/**
 * Reads, changes and writes an item, starting again when another writer comes between.
 * `change` returns undefined to leave the item as it is. Returns the item as it stands afterwards.
 */
export async function updateItem<T>(
  table: Table,
  partition: Partition<T>,
  key: string,
  change: (current: T | undefined) => T | undefined | Promise<T | undefined>,
): Promise<Item<T> | undefined> {
  const backoff = new Backoff(5, 400);
  for (let attempt = 0; attempt < MAX_UPDATE_ATTEMPTS; attempt++) {
    const current = await table.get(partition, key);
    const value = await change(current?.value);
    const result = value === undefined ? current : await table.put(partition, key, value, current);
    if (value === undefined || result) return result;
    await backoff.wait();
  }
  throw new Error(`${partition.name} "${key}" kept changing through ${MAX_UPDATE_ATTEMPTS} attempts to update it`);
}
