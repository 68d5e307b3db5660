// Synthesizes the stack in this process, into folders that do not outlast a test.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, type Stack } from 'aws-cdk-lib';
import { onTestFinished } from 'vitest';
import { addStack } from '../../cdk/stack.ts';
import { HOME, type Json } from '../template/deployment.ts';

export const KEY_ARN = `arn:aws:kms:${HOME.region}:${HOME.account}:key/0a1b2c3d-0a1b-4c2d-8e3f-0a1b2c3d4e5f`;
export const TOPIC_ARN = `arn:aws:sns:${HOME.region}:${HOME.account}:on-call`;

/** As the command line gives them. */
export const ALL_SETTINGS = {
  stack: 'Shops',
  fleetName: 'high-street',
  vpcId: 'vpc-0a1b2c3d',
  subnetIds: 'subnet-0a1b2c3d,subnet-1a1b2c3d',
  kmsKeyArn: KEY_ARN,
  alarmTopicArn: TOPIC_ARN,
  logRetentionDays: '365',
  retainData: 'false',
  enrolmentsPerSecond: '2',
};

const newFolder = (): string => mkdtempSync(join(tmpdir(), 'rockpool-cdk-'));

export function newApp(context?: Record<string, unknown>): App {
  const outdir = newFolder();
  onTestFinished(() => rmSync(outdir, { recursive: true }));
  return new App({ context, outdir });
}

export function templateOf(stack: Stack): Json {
  return App.of(stack)?.synth().getStackArtifact(stack.artifactId).template;
}

export function synthesize(context?: Record<string, unknown>): Json {
  const outdir = newFolder();
  try {
    return templateOf(addStack(new App({ context, outdir })));
  } finally {
    rmSync(outdir, { recursive: true });
  }
}
