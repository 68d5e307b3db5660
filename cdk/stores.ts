// What holds a fleet's state, and so outlives its stack.
import { Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { CfnPolicy } from 'aws-cdk-lib/aws-iot';
import { BlockPublicAccess, Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { secretPrefixOf } from '../functions/platform/aws/settings.ts';
import { PARTITION_KEY, SORT_KEY } from '../functions/platform/dynamo-table.ts';
import { FLEET_SECRET } from '../functions/platform/ports.ts';
import { devicePolicyDocument } from './device-policy.ts';
import type { Settings } from './settings.ts';

export interface Stores {
  readonly table: Table;
  readonly bucket: Bucket;
  readonly signingSecret: Secret;
  /** It is state too: IoT Core deletes no policy that a certificate still carries. */
  readonly devicePolicy: CfnPolicy;
}

/**
 * All but the bucket, whose name must be unique worldwide, are named after the fleet. So a new stack cannot start an
 * empty fleet on the topics to which a deleted stack's devices still have rights.
 */
export function addStores(scope: Construct, { fleetName, encryptionKey, retainData }: Settings): Stores {
  // Unlike RETAIN, this keeps nothing of a first deployment that fails, so the second finds its names free.
  const removalPolicy = retainData ? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE : RemovalPolicy.DESTROY;

  const table = new Table(scope, 'Table', {
    tableName: `rockpool-${fleetName}`,
    partitionKey: { name: PARTITION_KEY, type: AttributeType.STRING },
    sortKey: { name: SORT_KEY, type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    encryptionKey,
    removalPolicy,
  });

  const bucket = new Bucket(scope, 'Bucket', {
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    encryptionKey,
    bucketKeyEnabled: encryptionKey && true,
    lifecycleRules: [{ abortIncompleteMultipartUploadAfter: Duration.days(1) }],
    removalPolicy,
  });
  Validations.of(bucket).acknowledge({
    id: 'AwsSolutions-S1',
    reason: 'Devices download by URLs that a function signs, and verify by digest. Access logs need a second bucket',
  });

  const signingSecret = new Secret(scope, 'FleetSecret', {
    secretName: secretPrefixOf(fleetName) + FLEET_SECRET,
    description: "Each cluster's signing key is derived from this. If it changes, every device must enrol again",
    generateSecretString: { passwordLength: 64, excludePunctuation: true },
    encryptionKey,
    removalPolicy,
  });
  Validations.of(signingSecret).acknowledge({
    id: 'AwsSolutions-SMG4',
    reason: 'Devices pin the keys that are derived from it, so rotating it would cut every one off',
  });

  const devicePolicy = new CfnPolicy(scope, 'DevicePolicy', {
    policyName: `rockpool-${fleetName}`,
    policyDocument: devicePolicyDocument(Stack.of(scope), fleetName),
  });
  devicePolicy.applyRemovalPolicy(removalPolicy);

  return { table, bucket, signingSecret, devicePolicy };
}
