// Cuts a partition into pages that fit in a Lambda's reply.
import type { Page } from '../../lib/operator/api.ts';
import { json } from '../platform/http.ts';
import type { HttpResult } from '../platform/invocation.ts';
import type { Item, Partition, Table } from '../platform/table.ts';
import { valuesByKey } from '../platform/table.ts';

const PAGE_ITEMS = 500;
/** The limit is 6 MB, and applies once the body has been escaped into a JSON string, which at worst doubles it. */
const PAGE_BYTES = 2.5 * 1024 * 1024;

export interface PageRequest {
  /** For partitions whose keys start with a cluster's name and a slash. */
  readonly cluster?: string;
  readonly after?: string;
  /** The last key of the last page. With it, a client can read several ranges at once. */
  readonly through?: string;
}

function startOf({ cluster, after }: PageRequest): string | undefined {
  return after ?? (cluster && `${cluster}/`);
}

export async function readPage<T>(
  table: Table,
  partition: Partition<T>,
  request: PageRequest,
  limit = PAGE_ITEMS,
): Promise<Page<Item<T>>> {
  // "0" is the character after the slash.
  const { cluster, through = cluster && `${cluster}0` } = request;
  const read = await table.query(partition, { after: startOf(request), through, limit });
  const items = read.filter(({ key }) => !cluster || key.startsWith(`${cluster}/`));
  return { items, next: items.length === limit ? items.at(-1)?.key : undefined };
}

/** From another partition with the same keys, the values that go with a page. */
export async function readBeside<T>(
  table: Table,
  partition: Partition<T>,
  request: PageRequest,
  page: Page<Item<unknown>>,
): Promise<Map<string, T>> {
  const through = page.items.at(-1)?.key;
  const items = through ? await table.query(partition, { after: startOf(request), through }) : [];
  return valuesByKey(items);
}

/** Answers with the items' views. The page ends early if they are large. */
export function pageReply<T, View>(
  page: Page<Item<T>>,
  viewOf: (value: T, key: string) => View,
  bodyOf: (views: Page<View>) => object = (views) => views,
): HttpResult {
  const views = page.items.map(({ key, value }) => viewOf(value, key));
  for (let count = views.length; ; count = Math.ceil(count / 2)) {
    const next = count < views.length ? page.items[count - 1]?.key : page.next;
    const reply = json(200, bodyOf({ items: views.slice(0, count), next }));
    if (count <= 1 || Buffer.byteLength(reply.body) <= PAGE_BYTES) return reply;
  }
}
