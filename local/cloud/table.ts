// The fleet's table on dynalite, in place of DynamoDB.
import {
  CreateTableCommand,
  DynamoDBClient,
  ResourceInUseException,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import { ClassicLevel } from 'classic-level';
import type { AwsSettings } from '../../functions/platform/aws/settings.ts';
import { DynamoTable, PARTITION_KEY, SORT_KEY } from '../../functions/platform/dynamo-table.ts';
import type { Table } from '../../functions/platform/table.ts';
import { codeOf, InputError, messageOf } from '../../lib/runtime/errors.ts';
import { LOOPBACK } from './config.ts';
import { serveTable } from './table-server.ts';
import { rememberWrites } from './written-rows.ts';

const TABLE_NAME = 'rockpool';

/** For anything that stands in for AWS. With these, the SDK looks for no credentials and no instance metadata. */
export function standInSettings(endpoint: string): AwsSettings {
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  return { endpoint, region: 'us-east-1', credentials, defaultsMode: 'standard' };
}

export async function ensureTable(client: DynamoDBClient, name: string): Promise<void> {
  const create = new CreateTableCommand({
    TableName: name,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: [PARTITION_KEY, SORT_KEY].map((key) => ({ AttributeName: key, AttributeType: 'S' })),
    KeySchema: [
      { AttributeName: PARTITION_KEY, KeyType: 'HASH' },
      { AttributeName: SORT_KEY, KeyType: 'RANGE' },
    ],
  });
  await client.send(create).catch((error: unknown) => {
    if (!(error instanceof ResourceInUseException)) throw error;
  });
  await waitUntilTableExists({ client, minDelay: 0.02, maxDelay: 0.5, maxWaitTime: 30 }, { TableName: name });
}

/** dynalite reports a store that will not open only by throwing from its first request. */
async function checkStore(path: string): Promise<void> {
  const store = new ClassicLevel(path);
  try {
    await store.open();
    await store.close();
  } catch (error) {
    const cause = error instanceof Error ? (error.cause ?? error) : error;
    throw new InputError(
      codeOf(cause) === 'LEVEL_LOCKED'
        ? `Another embedded cloud is using ${path}. Stop it, or choose another folder.`
        : `Cannot open the table in ${path}: ${messageOf(cause)}. Remove that folder to start with an empty fleet.`,
    );
  }
}

/** Without a path, the table lives in memory and every read goes to dynalite, as tests of the adapter need. */
export async function openLocalTable(path?: string, serve = serveTable): Promise<Table & AsyncDisposable> {
  if (path) await checkStore(path);
  const server = await serve(path);
  const client = new DynamoDBClient({ ...standInSettings(`http://${LOOPBACK}:${server.port}`), cacheMiddleware: true });
  if (path) rememberWrites(client);
  await ensureTable(client, TABLE_NAME);
  return Object.assign(new DynamoTable(client, TABLE_NAME), {
    async [Symbol.asyncDispose](): Promise<void> {
      await server[Symbol.asyncDispose]();
      client.destroy();
    },
  });
}
