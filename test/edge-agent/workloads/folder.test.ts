import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { makeCandidate } from '../../../edge-agent/workloads/candidate.ts';
import { ManifestFolder } from '../../../edge-agent/workloads/folder.ts';
import { ownNodeSchema } from '../../../edge-agent/workloads/own-node.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { revisionOf } from '../../../lib/protocol/workloads/static-pod-set.ts';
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

test.each([
  ['brackets', `spec: ${'['.repeat(100_000)}`],
  ['aliases', `a: &a ${'['.repeat(40)}${']'.repeat(40)}\nspec: ${'['.repeat(40)}*a${']'.repeat(40)}`],
  ['an alias that holds itself', 'spec: &spec { again: *spec }'],
])('reads no file that nests too deep by %s, and says so', async (_, rest) => {
  await using folder = await testFolder({});
  await writeFile(join(folder.dir, 'theirs.yaml'), POD + rest);
  expect(await new ManifestFolder(folder.dir).occupants()).toMatchObject([
    { pod: undefined, excess: expect.stringContaining('nests over 64 deep') },
  ]);
});

test('a file that is over a limit blocks only a set that it may be for', async () => {
  await using folder = await testFolder({});
  await writeFile(join(folder.dir, 'theirs.yaml'), `${POD}spec: ${'['.repeat(100)}`);
  const template = { metadata: { namespace: 'default', labels: {}, annotations: {} }, spec: { containers: [] } };
  const times = { minReadySeconds: 1, progressDeadlineSeconds: 9 };
  const spec = { nodeSelector: {}, upgrade: 'auto', maxUnavailable: 1, adopt: false, ...times, template };
  const candidateFor = (name: string) => {
    const metadata = { name, uid: 'u', resourceVersion: '1', generation: 1 };
    const answer = Buffer.from(JSON.stringify({ metadata, spec }));
    const client = new KubeClient(async () => ({ status: 200, headers: {}, body: Readable.from([answer]) }));
    const node = ownNodeSchema.parse({ metadata, spec: {} });
    const asked = { name, revision: revisionOf(template), node, knownFile: undefined };
    return makeCandidate(client, new ManifestFolder(folder.dir), asked, new AbortController().signal);
  };
  await expect(candidateFor('gateway')).rejects.toThrow(/^theirs.yaml .* nests over 64 deep/);
  expect(await candidateFor('router')).toMatchObject({ file: 'rockpool-router.yaml' });
});
