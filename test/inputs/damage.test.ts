// Every parser, given a good sample with a little damage: it reads it or refuses it in its own words, and never crashes.
// What is compressed or signed is damaged first, so that the damage gets past those checks.
import { brotliCompressSync, constants, deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { expandCommand, readEnvironmentFile, readService } from '../../edge-agent/install/unit-file.ts';
import { peerMessageSchema } from '../../edge-agent/peers/messages.ts';
import { continueToken, parsePlace, parseRead } from '../../edge-agent/proxy/reads/read.ts';
import { boundForMs } from '../../functions/eviction/binding.ts';
import { parseAsKubectl } from '../../lib/addons/source/kubectl-yaml.ts';
import { applyPatch, isJsonObject, makePatch } from '../../lib/kube/patch.ts';
import { decodeBody } from '../../lib/kube/protobuf.ts';
import { SERVICES } from '../../lib/kube/resources.ts';
import { StatusError } from '../../lib/kube/status.ts';
import {
  decodeMessage,
  encodeMessage,
  joinParts,
  PartReader,
  ProtocolError,
  splitParts,
} from '../../lib/protocol/envelope.ts';
import { expandChanges } from '../../lib/protocol/feed/changes.ts';
import { makeDelta } from '../../lib/protocol/feed/delta.ts';
import { applyEntry, openEntry } from '../../lib/protocol/feed/entry.ts';
import { decodeSnapshot, encodeOutline, encodeSnapshot } from '../../lib/protocol/feed/snapshot.ts';
import { openMap, sealMap, unpackMap } from '../../lib/protocol/network/sealed-map.ts';
import { unpackBatch } from '../../lib/protocol/notes/messages.ts';
import { readStatement, sealStatement } from '../../lib/protocol/notes/statements.ts';
import { readAgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import { readBundle } from '../../lib/protocol/releases/bundle.ts';
import { jsonText } from '../../lib/protocol/releases/json.ts';
import { createKey } from '../../lib/protocol/releases/keys.ts';
import { sealBytes } from '../../lib/protocol/releases/signed-file.ts';
import { openVersionList } from '../../lib/protocol/releases/version-list.ts';
import { contentOf, seal } from '../../lib/protocol/signatures.ts';
import { unpackReport } from '../../lib/protocol/versions/report.ts';
import { openingAt } from '../../lib/protocol/versions/window-times.ts';
import { InputError } from '../../lib/runtime/errors.ts';
import { parseDocument, plainValueOf } from '../../lib/runtime/user-document.ts';
import { DocumentError } from '../../lib/runtime/user-syntax.ts';
import { configMap, ref } from '../lib/addons/sources.ts';
import { contentsOf, emptyState, key, TestFeed } from '../lib/protocol/feed/test-feed.ts';
import { damaged, fuzzed } from '../support/properties.ts';
import { testBundle, testRelease } from '../support/releases.ts';

interface Parser {
  readonly name: string;
  readonly sample: Buffer | string;
  read(bytes: Buffer): unknown;
  /** Without it, the parser may not throw at all. */
  readonly refusal?: abstract new (
    ...args: never[]
  ) => Error;
  readonly runs?: number;
}

const compress = (bytes: Buffer): Buffer =>
  brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 0 } });
const expand = (bytes: Uint8Array = Buffer.of()): Buffer => expandChanges(bytes, 2 ** 20);

const feed = new TestFeed();
const entry = feed.write([
  { name: 'a', pods: [1, 2] },
  { name: 'b', pods: [2, 3] },
  { name: 'a', pods: [3] },
]);
const snapshot = await encodeSnapshot(feed);

async function readSnapshot(bytes: Buffer): Promise<void> {
  expect(contentsOf((await decodeSnapshot(bytes, key)).state)).toEqual(contentsOf(feed.state));
}

const signer = createKey();
const templated = (text: string) => ({ 'addons/a/a.json': configMap('a', { text }) });
const template = `${ref('cluster.name')}.$${ref('kept')} ${ref('release.version | json')}`;
const bundle = await testBundle(signer, '1.34.0', templated(template));
const files = [
  { path: 'main.js', size: 2, executable: true },
  { path: 'a/b', size: 1, executable: false },
];
const list = { sequence: 1, channels: { stable: { '1.34': { current: bundle.ref } } }, common: [configMap('a')] };

const owner = { cluster: 'north', pool: 'shop' };
const mapOf = (version: number): Buffer =>
  sealMap({ ...owner, version, nodes: [], gateways: [], services: ['10.96.0.0/12'], remotes: [] }, key);
const step = makeDelta(mapOf(1), mapOf(2));
const note = sealStatement({ kind: 'note', node: 'till', tick: 1, count: 2, sections: { a: [1] } }, key);
const report = {
  generation: 1,
  sequence: 1,
  kubernetes: 'v1.34.3',
  channel: 'stable',
  paused: false,
  updater: '0.1.0',
};

const status = {
  status: { conditions: [{ type: 'Ready', status: 'True' }, { type: 'Other' }], podIPs: [{ ip: 'a' }] },
};
const conditions = [{ type: 'Ready', status: null }, { type: 'Other', $patch: 'delete' }, { type: 'New' }];
const page = continueToken({ resource: SERVICES }, '7', 'shop/till');

const YAML = `%YAML 1.1\n---\na: &a {b: [1, 0x1F, "c\\n"], 'd': !!int 7}\ne:\n  <<: *a\n  ? f\n  : |-\n    g # h\ni:\n- - 1.30\n`;

const PARSERS: readonly Parser[] = [
  {
    name: 'LAN frames',
    sample: joinParts([
      encodeMessage({ type: 'roster' }, Buffer.from('body')),
      Buffer.from('\x01{"type":"presence","presence":{"roster":1,"cloud":true,"kubelet":true}}\n'),
    ]),
    read: (bytes) => new PartReader(1024).push(bytes).map((frame) => decodeMessage(frame, peerMessageSchema)),
    refusal: ProtocolError,
  },
  {
    name: 'a feed entry',
    sample: contentOf(entry.sealed),
    read: (bytes) => applyEntry(emptyState(), openEntry(seal('feed', bytes, key), key)),
    refusal: ProtocolError,
  },
  {
    name: "a feed entry's changes",
    sample: expand(entry.changes),
    read: (bytes) => {
      const state = emptyState();
      let expected = contentsOf(state);
      try {
        applyEntry(state, { ...entry, changes: compress(bytes) });
        expected = contentsOf(feed.state);
      } finally {
        expect(contentsOf(state)).toEqual(expected);
      }
    },
    refusal: ProtocolError,
  },
  { name: 'a snapshot', sample: snapshot, read: readSnapshot, refusal: ProtocolError },
  {
    name: "a snapshot's objects",
    sample: expand(splitParts(snapshot)[2]),
    read: (bytes) => readSnapshot(Buffer.concat([encodeOutline(feed), joinParts([compress(bytes)])])),
    refusal: ProtocolError,
  },
  {
    name: 'a network map',
    sample: contentOf(mapOf(1)),
    read: (bytes) => openMap(seal('network', bytes, key), key, owner),
    refusal: ProtocolError,
  },
  {
    name: 'a step between network maps',
    sample: joinParts([Buffer.from(JSON.stringify(step.steps)), step.literals]),
    read: (bytes) => expect(openMap(unpackMap(deflateRawSync(bytes), mapOf(1)), key, owner).map.version).toBe(2),
    refusal: ProtocolError,
  },
  {
    name: 'a batch of notes',
    sample: joinParts([note, note]),
    read: (bytes) => unpackBatch(deflateRawSync(bytes)).map(readStatement),
    refusal: ProtocolError,
  },
  {
    name: "a cluster's report",
    sample: JSON.stringify({ ...report, pools: [], addons: [] }),
    read: (bytes) => unpackReport(deflateRawSync(bytes)),
    refusal: ProtocolError,
  },
  {
    name: "a signed file's frame",
    sample: bundle.bytes,
    read: (bytes) => expect(readBundle(bytes)).toEqual(bundle.release),
    refusal: ProtocolError,
  },
  {
    name: 'a bundle',
    sample: jsonText(bundle.release),
    read: (bytes) => readBundle(sealBytes('bundle', bytes, signer, 0)),
    refusal: ProtocolError,
  },
  {
    name: 'a version list',
    sample: jsonText(list),
    read: (bytes) => openVersionList(sealBytes('version list', bytes, signer, 0), [signer.publicKey]),
    refusal: ProtocolError,
  },
  {
    name: 'an agent release',
    sample: `${JSON.stringify({ version: '0.2.0', node: '20.19.0', files })}\nabc`,
    read: (bytes) => {
      for (const { path } of readAgentRelease(sealBytes('agent release', bytes, signer, 0)).files) {
        expect(path).not.toMatch(/(^|\/)(\.|\/|$)|[\\\0]/);
      }
    },
    refusal: ProtocolError,
  },
  {
    name: "a template's placeholders",
    sample: template,
    read: (bytes) => testRelease('1.34.0', templated(String(bytes))),
    refusal: InputError,
    runs: 25,
  },
  {
    name: 'a status patch',
    sample: JSON.stringify({ status: { '$setElementOrder/conditions': [{ type: 'New' }], conditions } }),
    read: (bytes) => {
      const patch = decodeBody(bytes, undefined, {});
      if (isJsonObject(patch)) makePatch(status, applyPatch(status, patch, 'strategic'));
    },
    refusal: StatusError,
  },
  {
    name: "a request's path and query",
    sample: `/api/v1/namespaces/a/pods?limit=5&labelSelector=a+in+(b,c),!d,e>1&fieldSelector=f!=g&continue=${page}`,
    read: (bytes) => {
      const [path = '', query] = String(bytes).split('?');
      const place = parsePlace(path);
      return place && parseRead(place, new URLSearchParams(query));
    },
    refusal: StatusError,
  },
  {
    name: 'a file of settings',
    sample: YAML,
    read: (bytes) => plainValueOf(parseDocument(String(bytes))),
    refusal: DocumentError,
  },
  { name: 'a file of manifests', sample: `${YAML}...\n${YAML}`, read: (bytes) => parseAsKubectl(String(bytes)) },
  {
    name: 'a maintenance window',
    sample: 'Mon-Fri,Sun 22:00-04:00 Europe/Berlin',
    read: (bytes) => expect(openingAt(String(bytes), 1e12)?.closesAt ?? Number.POSITIVE_INFINITY).toBeGreaterThan(1e12),
  },
  {
    name: "a duration in Go's form",
    sample: '1h30.5m100ms',
    read: (bytes) => expect(boundForMs({}, { 'node.openyurt.io/autonomy-duration': String(bytes) })).not.toBeNaN(),
  },
  {
    name: 'a systemd unit',
    sample: `[Service]\nEnvironment="A=--b 'c d'" E=f\nExecStart=\nExecStart=/bin/kubelet $A \\\n  --g=\${E}\n`,
    read: (bytes) => {
      const { execStart, environment } = readService([String(bytes)]);
      return execStart.map((line) => expandCommand(line, { ...readEnvironmentFile(String(bytes)), ...environment }));
    },
  },
];

it.each(PARSERS)('reads or refuses $name, however damaged', async ({ sample, read, refusal, runs = 100 }) => {
  await read(Buffer.from(sample));
  const isHandled = async (bytes: Buffer): Promise<void> => {
    try {
      await read(bytes);
    } catch (error) {
      if (!refusal || !(error instanceof refusal)) throw error;
    }
  };
  await fc.assert(fc.asyncProperty(damaged(sample), isHandled), fuzzed(runs));
});
