// The agent's store, as the files that LevelDB leaves: encrypted, sealed, and with a record of every kind.
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { z } from 'zod';
import { FORMAT_KEY } from '../../../edge-agent/cache/disk.ts';
import { Holdings } from '../../../edge-agent/cache/holdings.ts';
import { Hours } from '../../../edge-agent/cache/hours.ts';
import { Outbox } from '../../../edge-agent/cache/outbox.ts';
import { Replica } from '../../../edge-agent/cache/replica.ts';
import { Shelves } from '../../../edge-agent/cache/shelves.ts';
import { PodDoor } from '../../../edge-agent/host/pod-door.ts';
import { UplinkMeter } from '../../../edge-agent/metrics/uplink-meter.ts';
import { Membership } from '../../../edge-agent/pool/membership.ts';
import { Access } from '../../../edge-agent/proxy/access.ts';
import { Callers } from '../../../edge-agent/proxy/callers.ts';
import { PodTokens } from '../../../edge-agent/proxy/pod-tokens.ts';
import { clientKey, Ledger } from '../../../edge-agent/proxy/reads/ledger.ts';
import { KubeletLease } from '../../../edge-agent/proxy/writes/kubelet-lease.ts';
import { OwnNode } from '../../../edge-agent/site/own-node.ts';
import { Site } from '../../../edge-agent/site/site.ts';
import { DEFAULT_POOL_SETTINGS, sealRoster } from '../../../lib/protocol/roster.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { openStore } from '../../edge-agent/cache/test-store.ts';
import { key as feedKey } from '../../lib/protocol/feed/test-feed.ts';
import { dictionary, examplesOf } from '../examples.ts';
import { type Format, format, packFolder, unpackFolder } from '../format.ts';
import { KEY, VERIFIER } from '../keys.ts';
import { FEED, objectsIn } from './blobs.ts';

/** The key or prefix and the schema that each part of the agent reads with, found by letting it start to load. */
async function kindsOfRecord(): Promise<{ key: string; schema: z.ZodType; many: boolean }[]> {
  const kinds: { key: string; schema: z.ZodType; many: boolean }[] = [];
  const note = (many: boolean) => (key: string, schema: z.ZodType) => {
    kinds.push({ key, schema, many });
    throw new Error('that is far enough');
  };
  const store = { getJson: note(false), entriesJson: note(true) };
  const calls = [
    ...[Holdings, Hours, Outbox, UplinkMeter, Callers, PodTokens, OwnNode].map((part) => [part, store] as const),
    ...[Access, KubeletLease].map((part) => [part, undefined, store] as const),
    [Site, { store }] as const,
    [PodDoor, { store, stateDir: import.meta.dirname }] as const,
  ];
  await Promise.allSettled(calls.map(([part, ...given]) => Reflect.apply(part.load, part, given)));
  if (kinds.length !== calls.length) throw new Error('a part of the agent no longer starts by reading the store');
  return kinds;
}

const KINDS = await kindsOfRecord();
const records = KINDS.flatMap(({ key, schema, many }) =>
  examplesOf(schema)
    .slice(0, many ? undefined : 1)
    .map((value, index) => [many ? `${key}${index}` : key, value] as const),
);

export const agentStore: Format = format({
  name: "agent's store",
  examples: [
    {
      records: dictionary(Object.fromEntries(records)),
      replica: objectsIn(FEED.state),
      rows: dictionary({ 'shop/till': '{"kind":"Pod"}' }),
    },
  ],
  write: (content) =>
    packFolder(async (dir) => {
      await using store = await openStore(dir);
      for (const [key, value] of Object.entries(content.records)) store.putJson(key, value);
      new Replica(store).replace({ state: FEED.state, entry: FEED.entry });
      const rows = new Map(Object.entries(content.rows).map(([key, row]) => [key, Buffer.from(row)]));
      const shelves = await Shelves.load(store, z.literal('pods'));
      await shelves.restock('pods', () => ({ meta: 'pods', rows, whole: true, urgency: 'now' }));
    }),
  async read(bytes) {
    const warnings: string[] = [];
    await using store = await openStore(await unpackFolder(bytes), warnings);
    const found: Record<string, unknown> = {};
    for (const { key, schema, many } of KINDS) {
      if (!many) found[key] = await store.getJson(key, schema);
      else for (const [id, value] of await store.entriesJson(key, schema)) found[key + id] = value;
    }
    const replica = new Replica(store);
    await replica.load(feedKey);
    const shelf = await (await Shelves.load(store, z.literal('pods'))).read('pods');
    if (warnings.length > 0) throw new Error(warnings.join(''));
    return {
      records: found,
      replica: replica.snapshot && objectsIn(replica.snapshot.state),
      rows: Object.fromEntries([...(shelf?.rows ?? [])].map(([key, row]) => [key, `${row}`])),
    };
  },
  next: {
    from: (bytes) =>
      packFolder(async (dir) => {
        const level = new ClassicLevel(join(await unpackFolder(bytes, dir), 'store'));
        await level.put(FORMAT_KEY, 'rockpool store, format 99 (99)');
        await level.close();
      }),
    refusal: /has format 99, from a newer agent\. Run that agent, or delete the folder/,
  },
});

const rosterOf = (version: number): Buffer =>
  sealRoster({ pool: 'pool', version, graceSeconds: 50, settings: DEFAULT_POOL_SETTINGS, members: [] }, KEY);
const IDENTITY = { clusterKey: VERIFIER, enrolment: { pool: 'pool', roster: rosterOf(1).toString('base64') } };
const PODS = { resource: { group: '', plural: 'pods' }, namespace: 'shop', labelSelector: 'a=b', fieldSelector: 'c=d' };
const [SHOWN, SPARED] = ['shown', 'spared'].map((client) => clientKey('kubelet', client, PODS));

/** A release that no longer found a client's mark would let it resume a watch that must get 410. */
export const storeMarks: Format = format({
  name: "agent's store, roster and marks of clients",
  examples: [{ roster: 5, shown: 'lost', spared: 'plain' }],
  write: ({ roster }) =>
    packFolder(async (dir) => {
      await using store = await openStore(dir);
      (await Membership.load(IDENTITY, store, createLogger('silent'))).offer(rosterOf(roster));
      await (await Ledger.load(store)).noteAltered(SHOWN);
    }),
  async read(bytes) {
    await using store = await openStore(await unpackFolder(bytes));
    const { roster } = await Membership.load(IDENTITY, store, createLogger('silent'));
    const ledger = await Ledger.load(store, true);
    return { roster: roster.version, shown: ledger.resume(SHOWN, '1', ''), spared: ledger.resume(SPARED, '1', '') };
  },
  closed: 'a mark is only a key',
});
