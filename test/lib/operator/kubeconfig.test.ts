import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import type { KubeConnection } from '../../../lib/kube/client.ts';
import { loadKubeconfig } from '../../../lib/operator/kubeconfig.ts';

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
