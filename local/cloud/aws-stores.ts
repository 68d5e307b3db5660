// The fleet's table, bus, bucket and secrets at a stand-in for AWS, such as moto or LocalStack.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { CreateEventBusCommand, EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { S3Blobs } from '../../functions/platform/aws/blobs.ts';
import { unless } from '../../functions/platform/aws/errors.ts';
import { EventBridgeBus } from '../../functions/platform/aws/event-bus.ts';
import { ManagedSecrets } from '../../functions/platform/aws/secrets.ts';
import { DynamoTable } from '../../functions/platform/dynamo-table.ts';
import type { Ports } from '../../functions/platform/ports.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { ensureTable, standInSettings } from './table.ts';

export type AwsStores = Pick<Ports, 'table' | 'events' | 'blobs' | 'secrets'> & Disposable;

/** Makes what is missing. The table, the bus and the bucket are each named `rockpool-FLEET`. */
export async function openAwsStores(endpoint: string, fleet: string): Promise<AwsStores> {
  const name = `rockpool-${fleet}`;
  const settings = standInSettings(endpoint);
  const dynamoDb = new DynamoDBClient(settings);
  const eventBridge = new EventBridgeClient(settings);
  const s3 = new S3Client({ ...settings, forcePathStyle: true });
  const secretsManager = new SecretsManagerClient(settings);
  const close = (): void => {
    for (const client of [dynamoDb, eventBridge, s3, secretsManager]) client.destroy();
  };
  try {
    await ensureTable(dynamoDb, name);
    await eventBridge.send(new CreateEventBusCommand({ Name: name })).catch(unless('ResourceAlreadyExistsException'));
    await s3.send(new CreateBucketCommand({ Bucket: name })).catch(unless('BucketAlreadyOwnedByYou'));
  } catch (error) {
    close();
    const cause = messageOf(error).split('\n')[0];
    throw new InputError(`Cannot use the AWS endpoint ${endpoint}: ${cause}. Check that moto or LocalStack is there.`);
  }
  return {
    table: new DynamoTable(dynamoDb, name),
    events: new EventBridgeBus(eventBridge, name),
    blobs: new S3Blobs(s3, name),
    secrets: new ManagedSecrets(secretsManager, fleet),
    [Symbol.dispose]: close,
  };
}
