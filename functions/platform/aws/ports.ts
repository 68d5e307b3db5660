// Every port, on AWS.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { IoTClient } from '@aws-sdk/client-iot';
import { S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { STSClient } from '@aws-sdk/client-sts';
import { DynamoTable } from '../dynamo-table.ts';
import type { Ports } from '../ports.ts';
import { S3Blobs } from './blobs.ts';
import { IotDevices } from './devices.ts';
import { AssumedEks } from './eks.ts';
import type { Environment } from './environment.ts';
import { EventBridgeBus } from './event-bus.ts';
import { IotEndpoint } from './iot-endpoint.ts';
import { IotPublisher } from './publisher.ts';
import { ManagedSecrets } from './secrets.ts';
import type { AwsSettings } from './settings.ts';

// By default the SDK waits for ever, so one dead connection would stall a function until its own time was up.
const requestHandler = { connectionTimeout: 3000, socketTimeout: 5000 };
// The SDK's three attempts are too few for IoT's registry, which throttles at 15 calls a second.
const MAX_ATTEMPTS = 5;

export function createAwsPorts(
  environment: Omit<Environment, 'ROCKPOOL_FUNCTION' | 'ROCKPOOL_API_URL'>,
  settings: AwsSettings,
): Ports {
  const config = { ...settings, requestHandler, maxAttempts: MAX_ATTEMPTS };
  const iot = new IoTClient(config);
  const iotEndpoint = new IotEndpoint(iot);
  const s3 = new S3Client({ ...config, forcePathStyle: settings.endpoint !== undefined });
  return {
    table: new DynamoTable(new DynamoDBClient(config), environment.ROCKPOOL_TABLE),
    publisher: new IotPublisher(config, iotEndpoint),
    events: new EventBridgeBus(new EventBridgeClient(config), environment.ROCKPOOL_EVENT_BUS),
    blobs: new S3Blobs(s3, environment.ROCKPOOL_BUCKET),
    secrets: new ManagedSecrets(
      new SecretsManagerClient(config),
      environment.ROCKPOOL_FLEET,
      environment.ROCKPOOL_KMS_KEY,
    ),
    devices: new IotDevices(iot, iotEndpoint, environment.ROCKPOOL_DEVICE_POLICY),
    eks: new AssumedEks(new STSClient(config), environment.ROCKPOOL_CLUSTER_ROLE),
  };
}
