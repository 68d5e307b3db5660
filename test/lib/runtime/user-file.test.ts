import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { z } from 'zod';
import { labelsSchema } from '../../../lib/protocol/names.ts';
import { InputError } from '../../../lib/runtime/errors.ts';
import { readUserFile } from '../../../lib/runtime/user-file.ts';

const dir = await mkdtemp(join(tmpdir(), 'rockpool-user-file-'));
afterAll(() => rm(dir, { recursive: true }));

const schema = z.strictObject({
  name: z.string(),
  labels: labelsSchema.optional(),
  enabled: z.boolean().optional(),
  port: z.int().optional(),
  channel: z.enum(['1.30', 'stable']).optional(),
  peers: z.array(z.strictObject({ host: z.string(), port: z.int().optional() })).optional(),
});

async function read(content: string | Buffer): Promise<z.infer<typeof schema>> {
  await writeFile(join(dir, 'file.yaml'), content);
  return readUserFile(join(dir, 'file.yaml'), schema);
}

const YAML = 'name: café\nport: 80\n';
const utf16 = (text: string): Buffer => Buffer.from(text, 'utf16le');

test.each([
  ['with a BOM and CRLF', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
  ['with CR alone', YAML.replaceAll('\n', '\r')],
  ['as UTF-16', utf16(`\uFEFF${YAML}`)],
  ['as big-endian UTF-16', utf16(`\uFEFF${YAML}`).swap16()],
  ['as UTF-16 with no BOM', utf16(YAML)],
  ['among comments and empty documents', `# top\n---\n---\n${YAML}---\n# end\n`],
  ['with a Latin-1 comment', Buffer.concat([Buffer.from('# é\n', 'latin1'), Buffer.from(YAML)])],
  ['with a key that has nothing under it', `${YAML}labels:\n  # a: b\n`],
  ['as JSON indented with tabs', '{\n\t"name": "café",\n\t"port": "80"\n}'],
])('reads a file saved %s', async (_, content) => {
  expect(await read(content)).toEqual({ name: 'café', port: 80 });
});

test.each(['', '%YAML 1.1\n---\n'])('text arrives as it was written, after %j', async (start) => {
  const words = ['1.30', '007', 'true', 'no', '1e3', '0x1F', '12345678901234567890', '2026-01-02'];
  const labels = words.map((word) => `  ${word}: ${word}\n`).join('');
  expect(await read(`${start}name: 007\nchannel: 1.30\nenabled: no\nlabels:\n${labels}`)).toEqual({
    name: '007',
    channel: '1.30',
    enabled: false,
    labels: Object.fromEntries(words.map((word) => [word, word])),
  });
});

test('aliases and merges can be used many times, each read as its place wants', async () => {
  const { name, peers } = await read(
    `port: &port 080\nname: *port\npeers:\n  - &peer {host: a, port: 1}\n${'  - {<<: *peer, host: b}\n'.repeat(1500)}`,
  );
  expect([name, peers?.length, peers?.at(-1)]).toEqual(['080', 1501, { host: 'b', port: 1 }]);
});

const bomb = [...'bcdefghij'].map((key, at) => `${key}: &${key} [${Array(9).fill(`*${'abcdefghi'[at]}`)}]`).join('\n');

test.each([
  ['name: a\nlables: {}', /file\.yaml:2: lables: unknown key\. Did you mean "labels"\?/],
  [
    'name: a\npeers:\n  - host: a\n    weight: 1',
    /:4: peers\[0\]\.weight: unknown key\. The keys here are: host, port/,
  ],
  ['name: a\npeers:\n  - host: a\n  - port: 1', /:4: peers\[1\]\.host: missing/],
  ['name: a\nport: 1\nname: b', /:3: the key "name" is given twice/],
  ['name: a\nlabels:\n\ta: b', /:3: YAML forbids tabs here/],
  ['name: a\nlabels:\n  a b: c', /:3: .*not a valid Kubernetes label key/],
  ['name: null', /:1: name: has no value/],
  ['name: a\nenabled: maybe\nport: x', /:2: enabled: must be true or false\n.*:3: port: must be a number/],
  ['name: a\n---\nname: b', /:2: a second document/],
  ['name: a\nport: [1', /:2: this is not valid YAML or JSON/],
  ['```yaml\nname: a\n```', /:1: this line is a Markdown fence/],
  ['// mine\n{\n  "name": "a"\n}', /:1: a comment starts with "#"/],
  ['port: 1\nname:\u00a0a\nenabled: true', /:2: this line has a no-break space/],
  ['name: a\nlabels:\n  a:\u00a0b', /:2: labels: has a no-break space/],
  ['name: a\nlabels:\n\u00a0\u00a0a: b', /:3: .*has a no-break space/],
  ['name: {{ node }}', /:1: a key must be plain text/],
  ['name: !secret a', /:1: .*Unresolved tag/],
  ['name: *other', /:1: no anchor &other/],
  ['name: &loop [*loop]', /:1: this nests or expands too far/],
  [`a: &a [x]\n${bomb}`, /expands too far/],
  ['- a', /:1: the file must be a map/],
  ['# nothing\n', /the file is empty/],
  [Buffer.from('name: café', 'latin1'), /:1: this is not UTF-8/],
  [Buffer.from('PK\x03\x04\0\0'), /not a text file/],
  ['#'.repeat(5_000_000), /over the limit of 4 MB/],
])('refuses bad file %#', async (content, message) => {
  const error = await read(content).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(String(error)).toMatch(message);
});

test('names a path that cannot be read', async () => {
  await expect(readUserFile(join(dir, 'none.yaml'), schema)).rejects.toThrow(/none\.yaml: there is no such file/);
  await expect(readUserFile(dir, schema)).rejects.toThrow(/a folder, not a file/);
});
