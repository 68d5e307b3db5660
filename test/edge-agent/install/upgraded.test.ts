// `join`, `reset` and the command itself, on a node that can upgrade itself or has done so.
import { appendFileSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeEach, describe, expect, it } from 'vitest';
import { readConfig } from '../../../edge-agent/host/config.ts';
import { join as joinNode } from '../../../edge-agent/install/join.ts';
import { AGENT_UNIT } from '../../../edge-agent/install/layout.ts';
import { readChoice, writeChoice } from '../../../edge-agent/upgrade/choice.ts';
import { digestOfFolder } from '../../../edge-agent/upgrade/copy.ts';
import { successorFor } from '../../../edge-agent/upgrade/follow.ts';
import { createKey, keyId } from '../../../lib/protocol/releases/keys.ts';
import { Bench } from './bench.ts';
import type { Snapshot } from './test-host.ts';

const bench = new Bench();
const [KEY, OTHER] = [createKey().publicKey, createKey().publicKey];
const pinned = async (): Promise<string[]> => (await readConfig(bench.host.layout.config)).upgrade.keys;
const mayInstall = (): boolean =>
  /^ReadWritePaths=.*releases/m.test(bench.host.read(bench.host.layout.unit(AGENT_UNIT)));

describe.runIf(process.platform === 'linux')('join', () => {
  it('says that a node with no key will not upgrade itself, and pins keys from a file or as text', async () => {
    const { host } = bench;
    await host.enterCluster();
    await bench.join();
    expect([host.said.at(-1), mayInstall()]).toEqual([expect.stringContaining('will not upgrade itself'), false]);
    host.write('/home/me/release.key.pub', `\uFEFF# The shops\r\n${KEY}\r\n`);
    await bench.rejoin({ releaseKey: [host.at('/home/me/release.key.pub'), OTHER, KEY] });
    expect([await pinned(), mayInstall()]).toEqual([[KEY, OTHER], true]);
    expect(host.said.at(-1)).toContain(keyId(KEY));

    host.write('/home/me/release.key', '{"privateKey": "secret"}');
    for (const given of [host.at('/home/me/release.key'), 'secret']) {
      await expect(bench.rejoin({ releaseKey: [given] })).rejects.toThrow(/^(?!.*secret).*"\.pub" file/);
    }
  });

  it("gives the agent kubelet's folder of static pods", async () => {
    const { host } = bench;
    await host.enterCluster();
    const settings = 'staticPodPath: manifests\ncontainerRuntimeEndpoint: unix:///run/crio.sock\n';
    host.write('/var/lib/kubelet/config.yaml', settings);
    const before = host.snapshot();
    await bench.join();
    const folder = host.at('/var/lib/kubelet/manifests');
    expect((await readConfig(host.layout.config)).staticPods).toEqual({ folder, runtime: '/run/crio.sock' });
    expect(host.read(host.layout.unit(AGENT_UNIT))).toContain(` -${folder}\n`);
    await bench.reset();
    expect(host.snapshot()).toEqual(before);
  });
});

describe.runIf(process.platform === 'linux')('a node that has upgraded itself', () => {
  let before: Snapshot;
  let release: string;
  const runsRelease = async (): Promise<boolean> => (await readChoice(bench.host.layout.releases)).program !== 'joined';
  const successors = (): Promise<unknown[]> =>
    Promise.all(['doctor', 'join'].map((command) => successorFor(command, bench.host.bundle, bench.host.layout)));

  beforeEach(async () => {
    const { host } = bench;
    await host.enterCluster();
    before = host.snapshot();
    await bench.join({ releaseKey: [KEY] });
    host.write('/opt/rockpool/releases/staging/main.js', 'version 5');
    const program = `agent-${await digestOfFolder(join(host.layout.releases, 'staging'))}`;
    release = join(host.layout.releases, program);
    renameSync(join(host.layout.releases, 'staging'), release);
    await writeChoice(host.layout.releases, { stage: 'settled', program, fallback: 'joined' });
  });

  it('hands commands to the release, whose join changes no program, and whose reset leaves nothing', async () => {
    const { host } = bench;
    expect(await successors()).toEqual([release, release]);
    expect(await successorFor('join', release, host.layout)).toBeUndefined();
    const joined = host.snapshot();
    await joinNode({ ...host, bundle: release }, {}, new AbortController().signal);
    await bench.rejoin();
    expect(host.snapshot()).toEqual(joined);
    await bench.reset();
    expect(host.snapshot()).toEqual(before);
  });

  it('runs the package of a join by hand, and the release again if that join fails', async () => {
    const { host } = bench;
    host.write('/home/me/.npm/_npx/rockpool/main.js', 'version 9');
    expect(await successors()).toEqual([release, undefined]);
    [host.patienceMs, host.status] = [0, { apiServer: 'unreachable', kubelet: 'heard' }];
    await expect(bench.rejoin()).rejects.toThrow('undone');
    expect(await runsRelease()).toBe(true);
    [host.patienceMs, host.status] = [30_000, { apiServer: 'reachable', kubelet: 'heard', pool: { cloud: true } }];
    await bench.rejoin();
    expect([await runsRelease(), await successors()]).toEqual([false, [undefined, undefined]]);
  });

  it('hands commands to the release before one that is gone, which is what the launcher starts', async () => {
    const fallback = basename(release);
    await writeChoice(bench.host.layout.releases, { stage: 'settled', program: 'agent-0123456789ab', fallback });
    expect(await successors()).toEqual([release, undefined]);
  });

  it('runs no command from a damaged release, and join takes the agent off it', async () => {
    appendFileSync(join(release, 'main.js'), 'damage');
    expect(await successors()).toEqual([undefined, undefined]);
    await bench.rejoin();
    expect([await runsRelease(), bench.restarted]).toEqual([false, ['agent', 'guard']]);
  });
});
