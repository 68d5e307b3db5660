// What the bucket holds and devices download: the feed, atlases, releases and lists.
import { type Atlas, Atlases } from '../../../functions/network/atlas.ts';
import { joinParts, splitParts } from '../../../lib/protocol/envelope.ts';
import { applyEntry, openEntry } from '../../../lib/protocol/feed/entry.ts';
import { decodeSnapshot, encodeSnapshot } from '../../../lib/protocol/feed/snapshot.ts';
import type { FeedState } from '../../../lib/protocol/feed/state.ts';
import { agentChannelsSchema, openAgentList } from '../../../lib/protocol/releases/agent-list.ts';
import { openNewAgentRelease, sealAgentRelease } from '../../../lib/protocol/releases/agent-release.ts';
import { openNewBundle, releaseSchema } from '../../../lib/protocol/releases/bundle.ts';
import { rotateKey } from '../../../lib/protocol/releases/keys.ts';
import { sealFile } from '../../../lib/protocol/releases/signed-file.ts';
import { openVersionList, versionListSchema } from '../../../lib/protocol/releases/version-list.ts';
import { pack } from '../../../lib/protocol/versions/packing.ts';
import { key as feedKey, TestFeed } from '../../lib/protocol/feed/test-feed.ts';
import { examplesOf } from '../examples.ts';
import { type Format, format } from '../format.ts';
import { PUBLIC_KEY, RELEASE_KEY } from '../keys.ts';

const PINNED = [PUBLIC_KEY];
/** So that each file also has a rotation to follow. */
const SIGNER = rotateKey(RELEASE_KEY);

const nextSignedFile = {
  from: (bytes: Buffer) => Buffer.from(bytes.toString('latin1').replace(/\d+\n/, '99\n'), 'latin1'),
  refusal: /has format 99, and this program reads \d+\. Upgrade the program/,
};

export const objectsIn = ({ collections }: FeedState): string[] =>
  collections.flatMap(({ objects }) => [...objects.values()].map(({ json }) => `${json}`)).sort();

/** A snapshot, and then an entry that changes one object, adds one that resembles it and deletes one. */
async function storyOfFeed(): Promise<{ feed: TestFeed; parts: Buffer[] }> {
  const feed = new TestFeed();
  feed.write([{ name: 'till' }, { name: 'gone' }, { name: 'till-a', collection: 1, pods: [1, 2] }]);
  // Large enough for the agent's store to compress it.
  feed.write([{ name: 'stock-a', collection: 1, pods: Array.from({ length: 40 }, (_, at) => 10 + at) }]);
  const snapshot = await encodeSnapshot(feed);
  const { sealed } = feed.write([
    { name: 'till-a', collection: 1, pods: [1, 2, 3] },
    { name: 'till-é', collection: 1, pods: [2, 3] },
    { name: 'gone', deleted: true },
  ]);
  return { feed, parts: [snapshot, sealed] };
}
export const { feed: FEED, parts: FEED_PARTS } = await storyOfFeed();

const gateway = { node: 'node', key: `${'A'.repeat(43)}=`, port: 51871, address: '10.1.2.3' };
const ranges = ['10.1.0.0/24'];
const chart = {
  ...{ cluster: 'cluster', uid: 'uid', connections: ['other'], servicePool: 'pool' },
  ...{ podRanges: ranges, serviceRanges: ranges },
  sites: [{ pool: 'pool', block: '10.1.2.0/25', ranges, gateways: [gateway], transitSince: 1 }],
};
const nodes = [{ node: 'node', address: '10.1.2.3', pods: ranges }];
const ATLAS: Atlas = {
  format: 1,
  chart,
  interiors: [{ pool: 'pool', mtu: 1400, nodes, contested: ranges, digest: 'digest' }],
  neighbours: [{ chart, digest: 'digest', refused: ranges }],
  survey: { nodes: [{ name: 'node', pods: ranges, externalAddresses: ['203.0.113.7'] }], serviceRanges: ranges },
  granted: ranges,
  problems: ['a problem'],
};

function bucketOf(held: { bytes: Buffer }): ConstructorParameters<typeof Atlases>[0] {
  const unused = () => Promise.reject(new Error('an atlas is only put and got'));
  const put = async (_key: string, bytes: Uint8Array): Promise<void> => {
    held.bytes = Buffer.from(bytes);
  };
  return { get: async () => held.bytes, put, list: unused, delete: unused, presign: unused };
}

// Signed files are sealed with sealFile, since the writers above it drop the fields that they do not know.
export const blobs: Format[] = [
  format({
    name: 'feed snapshot and entry',
    examples: [objectsIn(FEED.state)],
    write: () => joinParts(FEED_PARTS),
    async read(bytes) {
      const [snapshot = Buffer.of(), entry = Buffer.of()] = splitParts(bytes);
      const { state } = await decodeSnapshot(snapshot, feedKey);
      applyEntry(state, openEntry(entry, feedKey));
      return objectsIn(state);
    },
    next: {
      from: (bytes) => Buffer.from(bytes.toString('latin1').replace(/"format":\d/, '"format":9'), 'latin1'),
      refusal: /this release reads snapshots of format \d+/,
    },
    closed: 'it has no fields but the objects, which are kept as bytes',
  }),
  format({
    name: 'network atlas',
    examples: [ATLAS],
    async write(atlas) {
      const held = { bytes: Buffer.of() };
      await new Atlases(bucketOf(held)).write(atlas, 'digest');
      return held.bytes;
    },
    read: (bytes) => new Atlases(bucketOf({ bytes })).read('cluster', { uid: '', atlas: '', chart: '', versions: [] }),
    next: { from: () => pack({ ...ATLAS, format: 99 }), refusal: /format/ },
  }),
  format({
    name: 'bundle',
    examples: examplesOf(releaseSchema),
    write: (content) => sealFile('bundle', content, SIGNER),
    read: (bytes) => openNewBundle(bytes, PINNED),
    next: nextSignedFile,
  }),
  format({
    name: 'version list',
    examples: examplesOf(versionListSchema),
    write: (list) => sealFile('version list', list, SIGNER),
    read: (bytes) => openVersionList(bytes, PINNED).list,
    next: nextSignedFile,
  }),
  format({
    name: 'agent list',
    examples: examplesOf(agentChannelsSchema).map((agents) => ({ sequence: 3, agents })),
    write: (list) => sealFile('agent list', list, SIGNER),
    read: (bytes) => openAgentList(bytes, PINNED).list,
    next: nextSignedFile,
  }),
  format({
    name: 'agent release',
    examples: [
      {
        version: '0.1.0',
        node: '20.19.0',
        files: ['main.js', 'lib/more.js'].map((path) => ({ path, executable: true, content: Buffer.from(path) })),
      },
    ],
    write: (agent) => sealAgentRelease(agent, SIGNER, 1),
    read: (bytes) => openNewAgentRelease(bytes, PINNED),
    next: nextSignedFile,
    closed: 'its writer drops the fields that it does not know',
  }),
];
