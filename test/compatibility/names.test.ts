// Names that people's scripts, stacks and dashboards depend on. One that a release has had may never go.
import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { createProgram } from '../../cli/program.ts';
import { configSchema } from '../../edge-agent/host/config.ts';
import { routes } from '../../functions/operator/routes.ts';
import { wiring } from '../../functions/wiring.ts';
import { copyName } from '../../lib/addons/fill.ts';
import { clusterViewSchema } from '../../lib/operator/clusters.ts';
import { EVENT_TYPES } from '../../lib/operator/event-types.ts';
import { networkStatusSchema } from '../../lib/operator/network.ts';
import { nodeViewSchema } from '../../lib/operator/nodes.ts';
import { poolViewSchema } from '../../lib/operator/pools.ts';
import { rolloutViewSchema } from '../../lib/operator/rollouts.ts';
import { statusPageSchema } from '../../lib/operator/status.ts';
import { timelineEventSchema } from '../../lib/operator/timeline.ts';
import { tokenViewSchema } from '../../lib/operator/tokens.ts';
import * as names from '../../lib/protocol/names.ts';
import { deviceRights } from '../../lib/protocol/topics.ts';
import { synthesize } from '../cdk/synthesis.ts';
import { Deployment } from '../template/deployment.ts';
import { HOW_TO_RECORD, IS_RECORDING, linesOf, record, releases, THIS_RELEASE } from './archive.ts';

const STATEFUL = ['AWS::DynamoDB::Table', 'AWS::IoT::Policy', 'AWS::S3::Bucket', 'AWS::SecretsManager::Secret'];
/** A change to one of these replaces its resource, and a new API has a URL that no enrolled device knows. */
const REPLACING = ['TableName', 'KeySchema', 'BucketName', 'PolicyName', 'Name'];

function wordsOf(command: Command, parent = ''): string[] {
  const path = `${parent} ${command.name()}`.trim();
  const flags = command.options.flatMap(({ long, short }) => [long ?? [], short ?? []].flat());
  const aliases = command.aliases().map((alias) => `${parent} ${alias}`);
  const below = command.commands.flatMap((each) => wordsOf(each, path));
  return [path, ...aliases, ...flags.map((flag) => `${path} ${flag}`), ...below];
}

function pathsIn(schema: unknown, path: string): string[] {
  if (typeof schema !== 'object' || !schema) return [];
  return Object.entries(schema).flatMap(([keyword, inner]) =>
    keyword === 'properties'
      ? Object.entries(inner).flatMap(([name, field]) => [`${path}.${name}`, ...pathsIn(field, `${path}.${name}`)])
      : pathsIn(inner, path),
  );
}

const fieldsOf = (schemas: Record<string, z.ZodType>): string[] =>
  Object.entries(schemas).flatMap(([name, schema]) =>
    pathsIn(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }), name),
  );

function stack(): string[] {
  const template = synthesize();
  const deployment = new Deployment(template);
  const resources = [...STATEFUL, 'AWS::ApiGatewayV2::Api'].flatMap((type) => deployment.all(type));
  const props = readFileSync('cdk/props.ts', 'utf8').matchAll(/^ {2}readonly (\w+\??):/gm);
  return [
    ...[...props].map(([, name]) => `prop ${name}`),
    ...Object.keys(template.Outputs).map((name) => `output ${name}`),
    ...resources.map(({ type, id }) => `${type} ${id}`),
    ...resources
      .filter(({ type }) => STATEFUL.includes(type))
      .map(({ id, properties }) => `${id} ${JSON.stringify(REPLACING.map((name) => properties[name]))}`),
  ];
}

const SURFACES: Record<string, () => string[]> = {
  commands: () => wordsOf(createProgram()),
  stack,
  configuration: () => fieldsOf({ agent: configSchema('/') }),
  api: () => [
    ...Object.entries(routes).flatMap(([path, methods]) => Object.keys(methods).map((method) => `${method} ${path}`)),
    ...Object.values(wiring).flatMap(({ triggers }) =>
      triggers.flatMap((trigger) => (trigger.kind === 'http' ? `${trigger.method} ${trigger.path}` : [])),
    ),
    ...fieldsOf({ status: statusPageSchema, cluster: clusterViewSchema, pool: poolViewSchema, node: nodeViewSchema }),
    ...fieldsOf({ token: tokenViewSchema, rollout: rolloutViewSchema, network: networkStatusSchema }),
    ...fieldsOf({ event: timelineEventSchema }),
  ],
  words: () => [
    ...Object.values(deviceRights({ fleet: 'FLEET', cluster: 'CLUSTER', pool: 'POOL', device: 'DEVICE' })).flat(),
    ...Object.values(names).filter((name) => typeof name === 'string'),
    ...EVENT_TYPES,
    ...['leeds', 'l'.repeat(63)].map((pool) => `a pool's copy of till is ${copyName('till', pool)}`),
  ],
};

describe.each(Object.entries(SURFACES))('%s', (surface, list) => {
  const file = `${surface}.txt`;

  test('has every name that a release has had, and its new ones are recorded', () => {
    const today = [...new Set(list())].sort();
    const unrecorded = (): string[] => {
      const recorded = new Set(linesOf(THIS_RELEASE, file));
      return today.filter((name) => !recorded.has(name));
    };
    if (IS_RECORDING) record(file, unrecorded());
    const promised = releases().flatMap((release) => linesOf(release, file));
    const gone = promised.filter((name) => !today.includes(name));
    expect(gone, 'users depend on these: bring them back').toEqual([]);
    expect(unrecorded(), HOW_TO_RECORD).toEqual([]);
  });
});
