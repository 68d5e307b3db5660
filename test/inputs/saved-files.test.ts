// Every kind of file that people write, in every form that their tools save it.
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseDocument, visit } from 'yaml';
import { readPoolsFile } from '../../cli/pool/file.ts';
import { readValuesFile } from '../../cli/values/file.ts';
import { readConfig, readPem } from '../../edge-agent/host/config.ts';
import { readListFile } from '../../lib/addons/list-file.ts';
import { readSource } from '../../lib/addons/source.ts';
import { readContext } from '../../lib/operator/onboarding/kubeconfig-file.ts';
import { type Files, testFolder } from '../support/releases.ts';

interface Kind {
  readonly name: string;
  /** Without its extension. */
  readonly path: string;
  /** It has a `1.30` that is to stay text, if it has a place for one. */
  readonly text: string;
  readonly beside?: Files;
  read(path: string, dir: string): Promise<unknown>;
  /** Part of the result, as JSON. */
  readonly gives: string;
  /** A key, and a slip for it. */
  readonly slip?: readonly [string, string];
}

const release = { 'release.yaml': 'version: 1.30.0' };
const MANIFEST = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  shop: café\n';
const source = (_: string, dir: string): Promise<unknown> => readSource(dir);

const KINDS: readonly Kind[] = [
  {
    name: "the agent's configuration",
    path: 'agent',
    text: 'node: 1.30\napiServer:\n  url: https://a\n  caFile: ca\n  exec:\n    command: b\ncloud:\n  url: https://c\n',
    read: readConfig,
    gives: '"node":"1.30"',
    slip: ['caFile', 'cafile'],
  },
  {
    name: 'a kubeconfig',
    path: 'config',
    text:
      'current-context: 1.30\ncontexts:\n- name: 1.30\n  context: {cluster: 1.30, user: u}\n' +
      'clusters:\n- name: 1.30\n  cluster:\n    server: https://a\n    certificate-authority: ca\n' +
      'users:\n- name: u\n  user:\n    token: 1.30\n',
    read: (path) => readContext([path], undefined),
    gives: '"token":"1.30"',
    slip: ['certificate-authority', 'certificate_authority'],
  },
  {
    name: "a release's heading",
    path: 'release',
    text: 'version: 1.30.0\ndescription: 1.30\n',
    read: source,
    gives: '"version":"1.30.0"',
    slip: ['description', 'descripton'],
  },
  {
    name: "an add-on's settings",
    path: 'addons/a/addon',
    text: 'description: 1.30\nmode: required\n',
    beside: { ...release, 'addons/a/all.yaml': MANIFEST },
    read: source,
    gives: '"description":"1.30"',
    slip: ['mode', 'mod'],
  },
  { name: 'a manifest', path: 'addons/a/all', text: MANIFEST, beside: release, read: source, gives: '"shop":"café"' },
  {
    name: 'a version list',
    path: 'list',
    text: 'channels:\n  stable:\n    1.30: 1.30.2\nupdater:\n  image: a\n',
    read: readListFile,
    gives: '"1.30":{"version":"1.30.2"',
    slip: ['image', 'imgae'],
  },
  {
    name: 'a file of pools',
    path: 'pools',
    text: 'pools:\n- name: shop\n  labels:\n    till: 1.30\n',
    read: (path) => readPoolsFile(path, ['north']),
    gives: '"till":"1.30"',
    slip: ['labels', 'lables'],
  },
  {
    name: 'a file of values',
    path: 'values',
    text: 'clusters:\n  north:\n    values:\n      till: 1.30\n',
    read: (path) => readValuesFile(path, new Map([['north', new Set()]])),
    gives: '"till":"1.30"',
    slip: ['values', 'value'],
  },
];

const crlf = (text: string): string => text.replaceAll('\n', '\r\n');
const utf16 = (text: string): Buffer => Buffer.from(`\ufeff${crlf(text)}`, 'utf16le');

function asJson(text: string): string {
  const document = parseDocument(text);
  visit(document, { Scalar: (_, node) => void Object.assign(node, { value: node.source }) });
  return JSON.stringify(document, null, '\t');
}

const FORMS: Readonly<Record<string, (text: string) => [extension: string, content: string | Buffer]>> = {
  'with a BOM and CRLF': (text) => ['yaml', `\ufeff${crlf(text)}`],
  'as UTF-16': (text) => ['yaml', utf16(text)],
  'as big-endian UTF-16': (text) => ['yaml', utf16(text).swap16()],
  'among comments and empty documents': (text) => ['yaml', `---\n# a\n---\n${text.replaceAll('\n', ' # b\n')}---\n`],
  'as .yml, with no last line break': (text) => ['yml', text.trimEnd()],
  'as JSON': (text) => ['json', asJson(text)],
  'as JSON in UTF-16': (text) => ['json', utf16(asJson(text))],
};

/** The result as JSON, less the folder's name and any place in a file. */
async function resultOf({ path, beside, read }: Kind, extension: string, content: string | Buffer): Promise<string> {
  await using folder = await testFolder({ ...beside, [`${path}.${extension}`]: content });
  const result = await read(join(folder.dir, `${path}.${extension}`), folder.dir);
  return JSON.stringify(result, (key, value) => (key === 'place' ? undefined : value)).replaceAll(folder.dir, '');
}

describe.each(KINDS)('$name', (kind) => {
  const { path, text, gives, slip } = kind;

  it('gives the same however it is saved', async () => {
    const plain = await resultOf(kind, 'yaml', text);
    expect(plain).toContain(gives);
    for (const [form, save] of Object.entries(FORMS)) expect(await resultOf(kind, ...save(text)), form).toBe(plain);
  });

  it('is refused by file, line and cause', async () => {
    const tabbed = resultOf(kind, 'yaml', utf16(`${text}more:\n\tthan: this\n`));
    await expect(tabbed).rejects.toThrow(`${path}.yaml:${text.split('\n').length + 1}: YAML forbids tabs`);
    await expect(resultOf(kind, 'yaml', `${text}more: &a [*a]\n`)).rejects.toThrow('nests or expands too far');
  });

  if (!slip) return;
  it('suggests the key that was meant', async () => {
    const [key, typed] = slip;
    const line = text.split('\n').findIndex((each) => each.includes(`${key}:`)) + 1;
    await expect(resultOf(kind, 'yaml', text.replace(`${key}:`, `${typed}:`))).rejects.toThrow(
      new RegExp(`${path}\\.yaml:${line}: .*unknown key\\. Did you mean "${key}"`),
    );
  });
});

it('a manifest gives the same inside kind: List', async () => {
  const kind = KINDS.find(({ text }) => text === MANIFEST) ?? expect.unreachable();
  const list = `apiVersion: v1\nkind: List\nitems:\n- ${MANIFEST.replaceAll('\n', '\n  ')}`;
  expect(await resultOf(kind, 'yaml', list)).toBe(await resultOf(kind, 'yaml', MANIFEST));
});

it('a certificate is read from UTF-16', async () => {
  const pem = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
  await using folder = await testFolder({ 'ca.crt': utf16(pem) });
  expect(await readPem(join(folder.dir, 'ca.crt'), 'cloud.caFile')).toBe(pem);
});
