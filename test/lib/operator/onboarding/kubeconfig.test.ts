import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import type { KubeConnection } from '../../../../lib/kube/client.ts';
import { loadKubeconfig } from '../../../../lib/operator/onboarding/kubeconfig.ts';

const dir = await mkdtemp(join(tmpdir(), 'rockpool-kubeconfig-'));
afterAll(() => rm(dir, { recursive: true }));

const server = 'https://127.0.0.1:6443';

async function load(cluster: object, user: object, context?: string): Promise<KubeConnection> {
  const config = {
    clusters: [{ name: 'c', cluster: { server, ...cluster } }],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'main', context: { cluster: 'c', user: 'u' } }],
  };
  await writeFile(join(dir, 'config'), JSON.stringify(config));
  return loadKubeconfig(join(dir, 'config'), context);
}

test('reads files beside the kubeconfig, and runs a credential plugin', async () => {
  await writeFile(join(dir, 'ca.crt'), 'PEM');
  const exec = { command: process.execPath, args: ['-p', 'JSON.stringify({ status: { token: "minted" } })'] };
  const connection = await load({ 'certificate-authority': 'ca.crt', 'tls-server-name': 'api' }, { exec });
  expect(connection).toEqual({ server, serverName: 'api', ca: 'PEM', token: 'minted' });
});

test('says why a kubeconfig cannot be used, without quoting its secrets', async () => {
  const user = { token: 't' };
  await expect(load({}, user, 'other')).rejects.toThrow('no context "other". Choose from: main');
  await expect(load({ 'insecure-skip-tls-verify': true }, user)).rejects.toThrow("Give the cluster's CA");
  await expect(load({ server: 'http://127.0.0.1:8080' }, user)).rejects.toThrow('https://');
  await expect(load({}, {})).rejects.toThrow('no client certificate, token or credential plugin');
  await expect(loadKubeconfig(join(dir, 'none'))).rejects.toThrow('there is no such file');
  await writeFile(join(dir, 'empty'), '\n');
  await expect(loadKubeconfig(join(dir, 'empty'))).rejects.toThrow('empty:1: the file is empty');
  await writeFile(join(dir, 'broken'), 'token: hunter2\n  a: [');
  await expect(loadKubeconfig(join(dir, 'broken'))).rejects.toThrow(/^Cannot use the kubeconfig(?!.*hunter2)/s);
});

test('takes a token from its file, and passes over what only kubectl needs', async () => {
  await writeFile(join(dir, 'token'), Buffer.from('\ufeffminted\r\n', 'utf16le'));
  const cluster = { 'disable-compression': true, extensions: [], 'proxy-url': '' };
  expect(await load(cluster, { tokenFile: 'token', exec: null })).toEqual({ server, token: 'minted' });
});

test('merges several files as kubectl does: the first to name a thing wins, and paths count from its folder', async () => {
  await mkdir(join(dir, 'more'));
  const contexts = (user: string) => [{ name: user, context: { cluster: 'c', user } }];
  const files = {
    blank: '',
    first: JSON.stringify({ contexts: contexts('u'), users: [{ name: 'u', user: { token: 'first' } }] }),
    'more/second': JSON.stringify({
      'current-context': 'u',
      clusters: [{ name: 'c', cluster: { server, 'certificate-authority': 'ca.crt' } }],
      users: [{ name: 'u', user: { token: 'second' } }],
    }),
    third: JSON.stringify({
      'current-context': 'v',
      contexts: contexts('v'),
      users: [{ name: 'v', user: { as: 'x' } }],
    }),
  };
  for (const [name, text] of Object.entries({ ...files, 'more/ca.crt': 'MORE' }))
    await writeFile(join(dir, name), text);
  const paths = ['none', ...Object.keys(files)].map((name) => join(dir, name));
  expect(await loadKubeconfig(paths)).toEqual({ server, ca: 'MORE', token: 'first' });
  await expect(loadKubeconfig(paths, 'v')).rejects.toThrow('third:1: Rockpool does not impersonate');
  await expect(loadKubeconfig(paths, 'w')).rejects.toThrow('Choose from: u, v');
  await expect(loadKubeconfig(paths.slice(0, 2))).rejects.toThrow('each of these files is missing or empty');
});

test('refuses a user that impersonates, as it would get more rights than with kubectl', async () => {
  await expect(load({}, { token: 't', as: 'viewer' })).rejects.toThrow('config:1: Rockpool does not impersonate');
});

test.each(['token: |hunter2hunter2', 'token: ] hunter2hunter2', 'token: "\\hunter2hunter2"', '] "hunter2hunter2"'])(
  'does not quote the secret in %j',
  async (text) => {
    await writeFile(join(dir, 'broken'), text);
    await expect(loadKubeconfig(join(dir, 'broken'))).rejects.toThrow(/broken:1: this is not valid YAML(?!.*hunter2)/s);
  },
);
