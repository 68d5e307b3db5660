// The fleet's table on dynalite, in place of DynamoDB.
/// <reference path="./dynalite.d.ts" />
import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  CreateTableCommand,
  DynamoDBClient,
  ResourceInUseException,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import { ClassicLevel } from 'classic-level';
import dynalite from 'dynalite';
import type { AwsSettings } from '../../functions/platform/aws/settings.ts';
import { DynamoTable, PARTITION_KEY, SORT_KEY, type Table } from '../../functions/platform/table.ts';
import { listen } from '../../lib/net/listen.ts';
import { codeOf, InputError, messageOf } from '../../lib/runtime/errors.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import { LOOPBACK } from './config.ts';
import { rememberWrites } from './written-rows.ts';

const TABLE_NAME = 'rockpool';
const DRAIN_MS = 10_000;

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
export async function openLocalTable(path?: string): Promise<Table & AsyncDisposable> {
  if (path) await checkStore(path);
  const server = dynalite({ path, createTableMs: 0 });
  // Closing an idle connection just as it is reused would make the SDK repeat a conditional write.
  server.keepAliveTimeout = 0;
  const [serving, served] = [new Set<ServerResponse>(), new Notifier()];
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    // dynalite's own listener throws when a client goes away in mid-request.
    request.removeAllListeners('error');
    serving.add(response.on('close', () => serving.delete(response) && served.notify()));
  });
  const port = await listen(server, { host: LOOPBACK, port: 0 }, 'the table');
  const client = new DynamoDBClient({ ...standInSettings(`http://${LOOPBACK}:${port}`), cacheMiddleware: true });
  if (path) rememberWrites(client);
  await ensureTable(client, TABLE_NAME);
  return Object.assign(new DynamoTable(client, TABLE_NAME), {
    async [Symbol.asyncDispose](): Promise<void> {
      // dynalite also throws, past any caller, if its store closes under a query.
      await served.until(() => serving.size === 0, undefined, DRAIN_MS);
      client.destroy();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  });
}
