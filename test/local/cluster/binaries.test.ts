import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdir, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../../lib/net/listen.ts';
import { locateControlPlane, locateKubectl, locateOlderApiServer } from '../../../local/cluster/binaries.ts';
import { servesWatchList } from '../../../local/cluster/flags.ts';
import { binFolderOf, CONTROL_PLANE, type Host } from '../../../local/cluster/install.ts';
import { ETCD_VERSION, KUBERNETES_VERSION } from '../../../local/cluster/releases.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { writeScript } from './scratch.ts';

const KUBERNETES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'];
const ENVTEST = ['etcd', 'kube-apiserver', 'kubectl'];
const ALL = ['etcd', ...KUBERNETES];
const KUBERNETES_SITE = `/kubernetes/v${KUBERNETES_VERSION}/bin/linux/amd64`;

const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');

async function putBinaries(folder: string, names: readonly string[], version = KUBERNETES_VERSION): Promise<string> {
  for (const name of names) await writeScript(join(folder, name), `echo v${name === 'etcd' ? ETCD_VERSION : version}`);
  return folder;
}

/** The files of both projects' releases, by URL path. */
async function releaseFiles(folder: string): Promise<Map<string, Buffer>> {
  const release = `etcd-v${ETCD_VERSION}-linux-amd64`;
  await putBinaries(join(folder, release), ALL);
  const archive = execFileSync('tar', ['-czf', '-', release], { cwd: folder });
  const sums = `${'0'.repeat(64)}  etcd-v${ETCD_VERSION}-linux-arm64.tar.gz\n${sha256(archive)}  ${release}.tar.gz\n`;
  const files = new Map<string, Buffer>([
    [`/etcd/v${ETCD_VERSION}/${release}.tar.gz`, archive],
    [`/etcd/v${ETCD_VERSION}/SHA256SUMS`, Buffer.from(sums)],
  ]);
  for (const name of KUBERNETES) {
    const binary = await readFile(join(folder, release, name));
    files
      .set(`${KUBERNETES_SITE}/${name}`, binary)
      .set(`${KUBERNETES_SITE}/${name}.sha256`, Buffer.from(sha256(binary)));
  }
  return files;
}

async function setUp() {
  const root = await scratchFolder();
  const files = await releaseFiles(root);
  const requests: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    requests.push(url);
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  });
  const site = `http://127.0.0.1:${await listen(server, { host: '127.0.0.1', port: 0 }, 'a test')}`;
  onTestFinished(() => server.close().closeAllConnections());
  const path = join(root, 'path');
  const releases = { kubernetes: `${site}/kubernetes`, etcd: `${site}/etcd` };
  const host: Host = { path: [path], cache: join(root, 'cache'), platform: 'linux', arch: 'x64', releases };
  return { root, path, host, files, requests, cached: binFolderOf(CONTROL_PLANE, host) };
}

/** The folder that each binary comes from. */
async function sources(host: Host, progress?: (line: string) => void): Promise<Record<string, string>> {
  const binaries = Object.values(await locateControlPlane({ host, progress }));
  return Object.fromEntries(binaries.map(({ name, path }) => [name, dirname(path)]));
}

function from(folder: string, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, folder]));
}

test('each binary comes from the first source that has it', async () => {
  const { root, path, host, requests } = await setUp();
  const assets = await putBinaries(join(root, 'assets'), ENVTEST, '1.33.0');
  await putBinaries(path, ALL, '1.33.4');
  expect(await sources({ ...host, assets })).toEqual({ ...from(path, ALL), ...from(assets, ENVTEST) });
  expect(requests).toEqual([]);
});

test('an API server is passed over when the controllers that can be had are newer', async () => {
  const { root, host, cached } = await setUp();
  const assets = await putBinaries(join(root, 'assets'), ENVTEST, '1.31.0');
  expect(await sources({ ...host, assets })).toEqual({ ...from(cached, KUBERNETES), etcd: assets });
});

test('a binary that does not run, or is too old, is passed over with a word', async () => {
  const { path, host, cached } = await setUp();
  await putBinaries(path, ['kubectl'], '1.20.2');
  await writeScript(join(path, 'etcd'), 'exit 1');
  const lines: string[] = [];
  expect(await sources(host, (line) => lines.push(line))).toEqual(from(cached, ALL));
  expect(lines).toContain(`Passing over ${path}/kubectl: 1.20.2 is older than 1.28.0.`);
  expect(lines).toContain(`Passing over ${path}/etcd: it does not run, or reports no version.`);
});

test('two runs may download at once, and a later one downloads nothing', async () => {
  const { host, requests, cached } = await setUp();
  expect(await Promise.all([sources(host), sources(host)])).toEqual([from(cached, ALL), from(cached, ALL)]);
  expect(await readdir(host.cache)).toHaveLength(1);
  requests.length = 0;
  expect(await sources(host)).toEqual(from(cached, ALL));
  expect(dirname((await locateKubectl({ host })).path)).toBe(cached);
  expect(requests).toEqual([]);
});

test('the older API server is installed by itself, whichever other one is at hand', async () => {
  const { root, path, host, files, requests } = await setUp();
  await putBinaries(path, ALL);
  const older = await readFile(join(await putBinaries(join(root, 'older'), ALL, '1.33.4'), 'kube-apiserver'));
  const url = '/kubernetes/v1.33.4/bin/linux/amd64/kube-apiserver';
  files.set(url, older).set(`${url}.sha256`, Buffer.from(sha256(older)));
  expect((await locateOlderApiServer({ host })).version).toEqual([1, 33, 4]);
  expect(requests).toEqual([`${url}.sha256`, url]);
});

test('a download that fails its checksum installs nothing', async () => {
  const { host, files } = await setUp();
  files.set(`${KUBERNETES_SITE}/kube-scheduler`, Buffer.from('damaged'));
  await expect(sources(host)).rejects.toThrow(/kube-scheduler has the SHA-256 \w+, but its release says/);
  expect(await readdir(host.cache)).toEqual([]);
});

test('an interrupted download installs nothing, and the next run succeeds', async () => {
  const { host, cached } = await setUp();
  const interruption = new AbortController();
  const progress = (line: string): unknown => line.endsWith('kube-scheduler') && interruption.abort(new Error('stop'));
  await expect(locateControlPlane({ host, progress, signal: interruption.signal })).rejects.toThrow('stop');
  expect(await readdir(host.cache)).toEqual([]);
  expect(await sources(host)).toEqual(from(cached, ALL));
});

test('conda-forge comes before the releases', async () => {
  const { root, path, host, requests, cached } = await setUp();
  const packages = await putBinaries(join(root, 'packages'), ALL);
  await writeScript(join(path, 'mamba'), `echo "$@"; mkdir "$4" && cp -R '${packages}' "$4/bin"`);
  expect(await sources(host)).toEqual(from(cached, ALL));
  expect(await readFile(join(host.cache, 'conda.log'), 'utf8')).toContain('conda-forge kubernetes-server=1.34.3');
  expect(requests).toEqual([]);
});

test('a platform without binaries gets the reasons, and is pointed to --kubeconfig', async () => {
  const { path, host } = await setUp();
  await writeScript(join(path, 'conda'), 'echo nothing provides etcd; exit 1');
  await expect(sources({ ...host, platform: 'darwin', arch: 'arm64' })).rejects.toThrow(
    /Found no etcd, .*nothing provides etcd.*no servers for darwin\/arm64.*kind or k3s.*--kubeconfig/s,
  );
});

test('a wrong KUBEBUILDER_ASSETS and a damaged cache are both named', async () => {
  const { root, host, cached } = await setUp();
  await expect(sources({ ...host, assets: join(root, 'typo') })).rejects.toThrow(/typo, which does not exist/);
  await sources(host);
  await rm(join(cached, 'etcd'));
  await expect(sources(host)).rejects.toThrow(`Remove ${host.cache} and try again`);
});

test.each([
  [[3, 4, 16], false],
  [[3, 4, 31], true],
  [[3, 5, 12], false],
  [[3, 5, 13], true],
  [[3, 6, 0], true],
] as const)('etcd %j serves streaming lists: %s', (version, expected) => {
  expect(servesWatchList(version)).toBe(expected);
});
