// Input that is small to send and would be ruinous to read. Each is refused by the limit that it passes.
import { brotliCompressSync, constants, deflateRawSync } from 'node:zlib';
import { PbfWriter } from 'pbf';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { parseBody } from '../../functions/platform/http.ts';
import { parseAsKubectl } from '../../lib/addons/source/kubectl-yaml.ts';
import { applyPatch, makePatch } from '../../lib/kube/patch.ts';
import { decodeBody } from '../../lib/kube/protobuf.ts';
import { MAX_JSON_DEPTH } from '../../lib/kube/raw-json.ts';
import { joinParts, parseJson, splitParts } from '../../lib/protocol/envelope.ts';
import { applyDelta, MAX_STEPS, makeDelta } from '../../lib/protocol/feed/delta.ts';
import { decodeSnapshot, encodeOutline } from '../../lib/protocol/feed/snapshot.ts';
import { unpackMap } from '../../lib/protocol/network/sealed-map.ts';
import { unpackBatch } from '../../lib/protocol/notes/messages.ts';
import { createKey } from '../../lib/protocol/releases/keys.ts';
import { openFile, sealBytes } from '../../lib/protocol/releases/signed-file.ts';
import { unpackReport } from '../../lib/protocol/versions/report.ts';
import { MAX_DEPTH, MAX_VALUES } from '../../lib/runtime/user-syntax.ts';
import { key, TestFeed } from '../lib/protocol/feed/test-feed.ts';

const nested = (depth: number): string => '['.repeat(depth) + ']'.repeat(depth);

it.each<[string, (json: Buffer) => unknown]>([
  ['a message', (json) => parseJson(json, z.json())],
  ['a write to the agent', (json) => decodeBody(json, 'application/json', {})],
  ['a request to the cloud', (json) => parseBody(z.json(), { body: String(json) })],
  ['a bundle', (json) => openFile('bundle', sealBytes('bundle', json, createKey(), 0)).read(z.json())],
])('JSON in %s may nest to the limit and no further, whatever its strings hold', (_, read) => {
  const deepest = `["${'['.repeat(1000)}",${nested(MAX_JSON_DEPTH - 1)}]`;
  expect(read(Buffer.from(deepest))).toEqual(JSON.parse(deepest));
  for (const depth of [MAX_JSON_DEPTH + 1, 20_000]) {
    expect(() => read(Buffer.from(nested(depth)))).toThrow(`nests over ${MAX_JSON_DEPTH} deep`);
  }
});

describe('YAML', () => {
  it('may nest to the limit', () => {
    expect(parseAsKubectl(`${'- '.repeat(MAX_DEPTH)}a`)).toMatchObject([{ kind: 'list' }]);
  });

  it.each([
    ['open brackets', '['.repeat(400_000), 'nests over 64 deep'],
    ['lists in lists', `${'- '.repeat(20_000)}a\nb: 1`, 'nests over 64 deep'],
    ['empty documents', '---\n'.repeat(10_001), 'over 10000 documents'],
    ['values', `[${'1,'.repeat(MAX_VALUES + 1)}]`, 'over 500000 values'],
    ['blank lines', '\n'.repeat(4_000_000), 'over 3000000 words, marks and spaces'],
  ])('is refused for too many %s', (_, text, message) => {
    expect(parseAsKubectl(text).map(String)).toEqual([expect.stringContaining(message)]);
  });

  it('is read no further than its hundredth bad document', () => {
    expect(parseAsKubectl('a: [\n---\n'.repeat(5000))).toHaveLength(100);
  });
});

it.each<[string, (packed: Buffer) => unknown]>([
  ['a network map', unpackMap],
  ['a batch of notes', unpackBatch],
  ["a cluster's report", unpackReport],
])('%s is refused if it expands hugely', (_, unpack) => {
  expect(() => unpack(deflateRawSync(Buffer.alloc(17 * 2 ** 20), { level: 1 }))).toThrow(/more than \d+ bytes/);
});

it('a body is not split into millions of empty parts', () => {
  expect(() => splitParts(Buffer.alloc(2 ** 24))).toThrow('over 20000 parts');
});

describe("a peer's snapshot", () => {
  const compress = (bytes: Uint8Array): Buffer =>
    brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } });
  const open = (...runs: Buffer[]): Promise<unknown> =>
    decodeSnapshot(Buffer.concat([encodeOutline(new TestFeed()), joinParts(runs)]), key);
  const [CHANGE, BASE, STEPS, UNKNOWN] = [1, 3, 4, 9];
  function field(number: number, content: Uint8Array): Uint8Array {
    const writer = new PbfWriter();
    writer.writeBytesField(number, content);
    return writer.finish();
  }

  it('is refused for one run that expands hugely', async () => {
    await expect(open(compress(Buffer.alloc(21 * 2 ** 20)))).rejects.toThrow('expand past');
  });

  it('is refused for many runs that are large and hold nothing', async () => {
    const run = compress(field(UNKNOWN, Buffer.alloc(19 * 2 ** 20)));
    await expect(open(...Array(100).fill(run))).rejects.toThrow('snapshot expands past');
  });

  it('is refused for a change of endless steps, or of more bases than a snapshot needs', async () => {
    await expect(open(compress(field(CHANGE, field(STEPS, Buffer.alloc(2 ** 24)))))).rejects.toThrow('250000 copies');
    const base = field(BASE, Buffer.from('a'));
    await expect(open(compress(field(CHANGE, Buffer.concat([base, base]))))).rejects.toThrow('too many bases');
  });

  it('is refused for a huge manifest', async () => {
    const manifest = Buffer.from(`{"resources":[${'0,'.repeat(2 ** 20)}0]}`);
    await expect(decodeSnapshot(joinParts([manifest, Buffer.of()]), key)).rejects.toThrow('manifest is over');
  });
});

it('the feed writes no more steps than its readers take', () => {
  const base = Buffer.from(`"${'a'.repeat(19)}`);
  const target = Buffer.from(`${base}b`.repeat(MAX_STEPS / 3 + 10));
  const delta = makeDelta(base, target);
  expect(delta.steps).toHaveLength(MAX_STEPS);
  expect(applyDelta(base, delta).equals(target)).toBe(true);
});

it('a patch of a hundred thousand conditions is merged', () => {
  const conditions = Array.from({ length: 100_000 }, (_, n) => ({ type: `t${n}` }));
  const held = { conditions: conditions.slice(1) };
  const patched = applyPatch(held, { conditions: conditions.slice(0, 50_000) }, 'strategic');
  expect(makePatch(held, patched)).toEqual({ conditions: [{ type: 't0' }] });
});
