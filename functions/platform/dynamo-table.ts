// The table on DynamoDB. The embedded cloud runs this too, against dynalite.
import { randomBytes } from 'node:crypto';
import {
  type AttributeValue,
  ConditionalCheckFailedException,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  type QueryCommandInput,
} from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { z } from 'zod';
import type { Item, KeyRange, Partition, Table } from './table.ts';

export const PARTITION_KEY = 'pk';
export const SORT_KEY = 'sk';

const FORMAT = 1;

const rowSchema = z.object({
  [SORT_KEY]: z.string(),
  format: z.number(),
  revision: z.number(),
  value: z.unknown().optional(),
  json: z.string().optional(),
  aside: z.string().optional(),
});

/** The attributes that hold an item's value. A reader takes any of these forms. */
export function contentOf<T>({ asJson, aside }: Partition<T>, value: T): Record<string, unknown> {
  if (!asJson) return { value };
  const [main, rest] = aside?.split(value) ?? [value];
  return { json: JSON.stringify(main), aside: JSON.stringify(rest) };
}

function readRow<T>(partition: Partition<T>, attributes: Record<string, AttributeValue>): Item<T> {
  const { [SORT_KEY]: key, format, revision, value, json, aside } = rowSchema.parse(unmarshall(attributes));
  if (format > FORMAT) {
    throw new Error(`${partition.name} "${key}" has format ${format}, from a newer release. Deploy that release again`);
  }
  const main: unknown = json === undefined ? value : JSON.parse(json);
  const whole = aside && partition.aside ? partition.aside.join(main, JSON.parse(aside)) : main;
  return { key, revision, value: partition.schema.parse(whole) };
}

function boundOf({ prefix, after, through }: KeyRange): { readonly clause: string; readonly key: string } | undefined {
  if (prefix) return { clause: `begins_with(${SORT_KEY}, :bound)`, key: prefix };
  if (through) return { clause: `${SORT_KEY} <= :bound`, key: through };
  return after ? { clause: `${SORT_KEY} > :bound`, key: after } : undefined;
}

function projectionOf({ fields }: Partition<unknown>): Partial<QueryCommandInput> | undefined {
  if (!fields) return undefined;
  const paths = [[SORT_KEY], ['format'], ['revision'], ['json'], ...fields.map((name) => ['value', name])];
  return {
    ProjectionExpression: paths.map((path) => `#${path.join('.#')}`).join(', '),
    ExpressionAttributeNames: Object.fromEntries(paths.flat().map((name) => [`#${name}`, name])),
  };
}

export class DynamoTable implements Table {
  constructor(
    private readonly client: DynamoDBClient,
    private readonly tableName: string,
  ) {}

  async get<T>(partition: Partition<T>, key: string): Promise<Item<T> | undefined> {
    const { Item: row } = await this.client.send(
      new GetItemCommand({ ...this.#locate(partition, key), ConsistentRead: true }),
    );
    return row && readRow(partition, row);
  }

  async query<T>(partition: Partition<T>, range: KeyRange = {}): Promise<Item<T>[]> {
    const { after, through, descending, limit } = range;
    // DynamoDB refuses to start outside the range.
    if (after && through && Buffer.compare(Buffer.from(after), Buffer.from(through)) >= 0) return [];
    const bound = boundOf(range);
    const items: Item<T>[] = [];
    // A query may have one condition on its sort key, and BETWEEN would include `after`.
    let startKey = after && through ? this.#locate(partition, after).Key : undefined;
    do {
      const page = await this.client.send(
        new QueryCommand({
          ...projectionOf(partition),
          TableName: this.tableName,
          ConsistentRead: true,
          KeyConditionExpression: `${PARTITION_KEY} = :partition${bound ? ` AND ${bound.clause}` : ''}`,
          ExpressionAttributeValues: marshall({ ':partition': partition.name, ...(bound && { ':bound': bound.key }) }),
          ScanIndexForward: !descending,
          Limit: limit && limit - items.length,
          ExclusiveStartKey: startKey,
        }),
      );
      items.push(...(page.Items ?? []).map((row) => readRow(partition, row)));
      startKey = page.LastEvaluatedKey;
    } while (startKey && items.length !== limit);
    return items;
  }

  async put<T>(
    partition: Partition<T>,
    key: string,
    value: T,
    over: Item<T> | undefined,
  ): Promise<Item<T> | undefined> {
    // A random first revision keeps a writer that read a deleted item from overwriting its successor.
    const revision = over ? over.revision + 1 : Math.floor(Math.random() * 2 ** 40);
    // The SDK repeats a request whose answer was lost. By its id, the repeat knows the first write for its own.
    const write = randomBytes(6).toString('base64url');
    const content = contentOf(partition, value);
    const row = { [PARTITION_KEY]: partition.name, [SORT_KEY]: key, format: FORMAT, revision, write, ...content };
    const asRead = over ? '#revision = :read' : `attribute_not_exists(${PARTITION_KEY})`;
    try {
      await this.client.send(
        new PutItemCommand({
          TableName: this.tableName,
          Item: marshall(row, { removeUndefinedValues: true }),
          ConditionExpression: `${asRead} OR #write = :write`,
          ExpressionAttributeNames: { '#write': 'write', ...(over && { '#revision': 'revision' }) },
          ExpressionAttributeValues: marshall({ ':write': write, ...(over && { ':read': over.revision }) }),
        }),
      );
      return { key, value, revision };
    } catch (error) {
      if (error instanceof ConditionalCheckFailedException) return undefined;
      throw error;
    }
  }

  async delete(partition: Partition<unknown>, key: string): Promise<void> {
    await this.client.send(new DeleteItemCommand(this.#locate(partition, key)));
  }

  #locate(partition: Partition<unknown>, key: string): { TableName: string; Key: Record<string, AttributeValue> } {
    return { TableName: this.tableName, Key: marshall({ [PARTITION_KEY]: partition.name, [SORT_KEY]: key }) };
  }
}
