// Answers the read of a row from the write that made it, or from an earlier read. A request to dynalite costs the
// embedded cloud more than all the rest of a typical invocation, and nobody else can write to its table.
import type { AttributeValue, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { PARTITION_KEY, SORT_KEY } from '../../functions/platform/dynamo-table.ts';

type Row = Record<string, AttributeValue>;

const MAX_ROWS = 20_000;

const idOf = (row: Row): string => JSON.stringify([row[PARTITION_KEY]?.S, row[SORT_KEY]?.S]);

class WrittenRows {
  readonly #rows = new Map<string, Row>();
  /** The writes under way. Of two that overlap, only the table knows which came last. */
  readonly #writes = new Map<string, { running: number; overlapped: boolean }>();
  /** The reads under way that no write has overlapped. */
  readonly #reads = new Map<string, object>();

  /** The table's adapter only reads what it is given, so it is not copied. */
  get(key: Row): Row | undefined {
    return this.#rows.get(idOf(key));
  }

  async read<T>(key: Row, send: () => Promise<T>, rowIn: (result: T) => Row | undefined): Promise<T> {
    const [id, read] = [idOf(key), {}];
    if (!this.#writes.has(id)) this.#reads.set(id, read);
    try {
      const result = await send();
      const row = rowIn(result);
      if (row && this.#reads.get(id) === read) this.#keep(id, row);
      return result;
    } finally {
      if (this.#reads.get(id) === read) this.#reads.delete(id);
    }
  }

  /** Without a row, it is a deletion. */
  async write<T>(key: Row, row: Row | undefined, send: () => Promise<T>): Promise<T> {
    const id = idOf(key);
    const writes = this.#writes.get(id) ?? { running: 0, overlapped: false };
    writes.overlapped ||= writes.running > 0;
    writes.running++;
    this.#writes.set(id, writes);
    this.#rows.delete(id);
    this.#reads.delete(id);
    try {
      const result = await send();
      if (row && !writes.overlapped) this.#keep(id, row);
      return result;
    } finally {
      if (--writes.running === 0) this.#writes.delete(id);
    }
  }

  #keep(id: string, row: Row): void {
    const [oldest] = this.#rows.keys();
    if (oldest !== undefined && this.#rows.size >= MAX_ROWS) this.#rows.delete(oldest);
    this.#rows.set(id, row);
  }
}

/** The client must be the table's only writer, and write with PutItem and DeleteItem only. Reads stay consistent. */
export function rememberWrites(client: DynamoDBClient): void {
  const rows = new WrittenRows();
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        const { input } = args;
        if ('Item' in input && input.Item) return rows.write(input.Item, input.Item, () => next(args));
        if (!('Key' in input) || !input.Key) return next(args);
        if (commandName !== 'GetItemCommand') return rows.write(input.Key, undefined, () => next(args));
        const row = rows.get(input.Key);
        if (row) return { response: undefined, output: { Item: row, $metadata: {} } };
        return rows.read(
          input.Key,
          () => next(args),
          ({ output }) => ('Item' in output ? output.Item : undefined),
        );
      },
    { step: 'initialize', priority: 'high' },
  );
}
