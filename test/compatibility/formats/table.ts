// Every kind of DynamoDB item, as the row that the real adapter sends and reads.
import { type AttributeValue, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { vi } from 'vitest';
import type { z } from 'zod';
import { VISITS } from '../../../functions/deployer/items.ts';
import { CLUSTER_AGENTS, deviceClaimsOf, nodeClaimsOf, TOKENS } from '../../../functions/enrolment/items.ts';
import { FEEDS, logOf } from '../../../functions/feed/items.ts';
import { MONITORING_TOKENS } from '../../../functions/monitoring/tokens.ts';
import { ledgerSchema as blocksSchema } from '../../../functions/network/blocks.ts';
import { BLOCKS, DECLARATIONS, HEADS, OVERLAY, REPORTS, TURNS } from '../../../functions/network/items.ts';
import { boardSchema, historySchema, NOTES, pack, unpack } from '../../../functions/notes/items.ts';
import { DynamoTable } from '../../../functions/platform/dynamo-table.ts';
import type { Partition } from '../../../functions/platform/table.ts';
import { LEASES, STATES } from '../../../functions/pools/items.ts';
import { CLUSTERS, POOLS } from '../../../functions/registry/items.ts';
import { AGENT_RELEASES } from '../../../functions/rollouts/agent-releases.ts';
import { PUBLICATIONS, SETTINGS, STANDINGS } from '../../../functions/rollouts/items.ts';
import { RELEASES } from '../../../functions/rollouts/releases.ts';
import { packProgressing, progressKey, sightingOf } from '../../../functions/rollouts/sighting.ts';
import { TIMELINE } from '../../../functions/timeline/items.ts';
import { ledgerSchema } from '../../../functions/usage/ledger.ts';
import * as packing from '../../../lib/protocol/versions/packing.ts';
import { clusterReportSchema, packReport } from '../../../lib/protocol/versions/report.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format } from '../format.ts';

export const PARTITIONS: readonly Partition<unknown>[] = [
  ...[CLUSTERS, POOLS, TOKENS, CLUSTER_AGENTS, nodeClaimsOf('uid'), deviceClaimsOf('uid'), MONITORING_TOKENS],
  ...[FEEDS, logOf('uid'), LEASES, STATES, NOTES, TIMELINE],
  ...[BLOCKS, DECLARATIONS, HEADS, OVERLAY, REPORTS, TURNS],
  ...[VISITS, RELEASES, AGENT_RELEASES, PUBLICATIONS, SETTINGS, STANDINGS],
];

type Row = Record<string, AttributeValue>;

/** DynamoDB's own JSON, which has binary values in base64. */
const textOf = (row: Row): Buffer =>
  Buffer.from(JSON.stringify(row, (_, value) => (value?.B ? { B: Buffer.from(value.B).toString('base64') } : value)));
const rowOf = (text: Buffer): Row =>
  JSON.parse(text.toString(), (_, value) => (value?.B ? { B: new Uint8Array(Buffer.from(value.B, 'base64')) } : value));

const client = new DynamoDBClient({ region: 'nowhere' });
const send = vi.spyOn(client, 'send');
const table = new DynamoTable(client, 'table');

function item(partition: Partition<unknown>): Format {
  return format({
    name: `item ${partition.name}`,
    examples: examplesOf(partition.schema),
    async write(value) {
      let row: Row = {};
      send.mockImplementation(async ({ input }) => {
        row = Reflect.get(input, 'Item');
      });
      await table.put(partition, 'key', value, undefined);
      return textOf(row);
    },
    async read(bytes) {
      send.mockImplementation(async () => ({ Item: rowOf(bytes) }));
      return (await table.get(partition, 'key'))?.value;
    },
    next: {
      from: (bytes) => textOf({ ...rowOf(bytes), format: { N: '99' } }),
      refusal: /format 99, from a newer release/,
    },
  });
}

function packed<T>(name: string, schema: z.ZodType<T>): Format {
  const write = (value: T): Buffer => Buffer.from(pack(value));
  return format({ name, examples: examplesOf(schema), write, read: (bytes) => unpack(bytes, schema) });
}

const outcome = { release: '1.34.0', state: 'progressing' } as const;
const PROGRESSING = { ...examplesOf(clusterReportSchema)[0], outcome, pools: [{ name: 'leeds', ...outcome }] };

export const items: Format[] = [
  ...PARTITIONS.map(item),
  packed('notes, board', boardSchema),
  packed('notes, ledger', ledgerSchema),
  packed('notes, history', historySchema),
  format({
    name: 'network-blocks, ledger',
    examples: examplesOf(blocksSchema),
    write: packing.pack,
    read: (bytes) => packing.unpack(bytes, blocksSchema, 2 ** 20),
  }),
  format({
    name: 'standing, progressing',
    examples: [{ cluster: 7, pool: 7 }],
    write: () => packProgressing(PROGRESSING, 7) ?? Buffer.of(),
    read(progressing) {
      const { progressingSince } = sightingOf({ report: packReport(PROGRESSING), receivedAt: 9, progressing });
      const since = (pool?: string): number | undefined => progressingSince.get(progressKey(pool, '1.34.0'));
      return { cluster: since(), pool: since('leeds') };
    },
    closed: 'it is pairs of a key and a time',
  }),
];
