import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ManifestFolder } from '../../../edge-agent/workloads/folder.ts';
import { testFolder } from '../../support/releases.ts';

const POD = 'kind: Pod\nmetadata:\n  name: gateway\n';

test.each([
  ['a byte order mark and CRLF', `\uFEFF${POD.replaceAll('\n', '\r\n')}`],
  ['a second document', `${POD}---\n`],
  ['a key given twice', `kind: Pod\n${POD}`],
])("sees another's pod in a file with %s, and keeps its exact text", async (_, text) => {
  await using folder = await testFolder({});
  await writeFile(join(folder.dir, 'theirs.yaml'), text);
  expect(await new ManifestFolder(folder.dir).occupants()).toMatchObject([
    { text, isOurs: false, pod: { metadata: { name: 'gateway' } } },
  ]);
});

test('sees a pod in UTF-16, but gives no text to put back, and passes over what is no file', async () => {
  await using folder = await testFolder({});
  await writeFile(join(folder.dir, 'theirs.yaml'), `\uFEFF${POD}`, 'utf16le');
  await mkdir(join(folder.dir, 'backups'));
  await symlink('nowhere', join(folder.dir, 'gone.yaml'));
  expect(await new ManifestFolder(folder.dir).occupants()).toMatchObject([
    { text: undefined, pod: { metadata: { name: 'gateway' } } },
  ]);
});
