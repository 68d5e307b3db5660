import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { NODE_LEASES_PATH, NODES_PATH } from '../../lib/kube/resources.ts';
import { RELAYED_TAINT } from '../../lib/protocol/names.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { Child } from '../../local/cluster/child.ts';
import { PortClaim } from '../../local/cluster/ports.ts';
import { type CliResult, runCli } from '../cli/run-cli.ts';
import { PODS, WorkloadStage } from '../functions/workloads/stage.ts';
import type { Ground } from './ground.ts';

const podSchema = z.object({ metadata: z.object({ name: z.string(), deletionTimestamp: z.string().optional() }) });
const REPOSITORY = join(import.meta.dirname, '../..');

export function describeDaemonSets(ground: Ground): void {
  let stage: WorkloadStage;

  async function taken(): Promise<string[]> {
    const pods = await ground.admin.list(PODS, podSchema, { query: { labelSelector: `app=${stage.name}` } });
    return pods.flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.name : []));
  }

  /** kubelet stops the old pod, and the controller makes the new one. */
  async function replace(node: string): Promise<void> {
    await ground.admin.delete(`${PODS}/${node}`, { query: { gracePeriodSeconds: 0 } });
    await stage.addPod(node, 'v2');
  }

  /** Runs the built agent where a dev fleet would have it, and gives `rockpool upgrade` for that node. */
  async function startAgent(node: string): Promise<(...args: string[]) => Promise<CliResult>> {
    const dir = await mkdtemp(join(tmpdir(), 'rockpool-upgrade-'));
    const folder = join(dir, 'nodes', node);
    await mkdir(folder, { recursive: true });
    const { server: url, ca = '', cert = '', key = '' } = await ground.plane.connectionAsNode(node);
    const claim = new PortClaim('a test');
    const config = {
      ...{ node, stateDir: 'state', listen: { port: await claim.take() } },
      apiServer: { url, caFile: 'ca', certFile: 'cert', keyFile: 'key' },
      // Nothing listens there, and the agent serves without having enrolled.
      cloud: { url: `https://127.0.0.1:${await claim.take()}`, joinToken: 'none' },
    };
    const files = { ca, cert, key, 'agent.json': JSON.stringify(config) };
    for (const [file, content] of Object.entries(files)) await writeFile(join(folder, file), content);
    const args = [programPath('agent'), 'agent', '--config', join(folder, 'agent.json')];
    const agent = new Child({ name: 'The agent', command: process.execPath, args, logPath: join(dir, 'log') });
    onTestFinished(async () => {
      await agent.kill();
      await claim[Symbol.asyncDispose]();
      await rm(dir, { recursive: true });
    });
    await expect.poll(() => readFile(join(dir, 'log'), 'utf8')).toContain('serving');
    return (...words) => runCli(['upgrade', '--dir', dir, '--node', node, ...words]);
  }

  describe('a DaemonSet', () => {
    beforeEach(async () => {
      stage = await WorkloadStage.on(ground.admin, ground.cloud);
    });
    afterEach(() => stage.clear());

    it('is rolled out around a relayed node and a silent one, which follow when they return', async () => {
      const [relayed = '', silent = '', direct = ''] = await stage.addNodes(3);
      const taint = (taints: object[]) => ground.admin.patch(`${NODES_PATH}/${relayed}`, 'merge', { spec: { taints } });
      await stage.addDaemonSet();
      await taint([{ key: RELAYED_TAINT, effect: 'NoSchedule' }]);
      await ground.admin.delete(`${NODE_LEASES_PATH}/${silent}`);
      await stage.changeDaemonSet('v2');
      await stage.pass();
      await stage.pass();
      expect(await taken()).toEqual([direct]);
      await replace(direct);
      await stage.pass();
      expect(await ground.stateOf(stage.daemonSet)).toMatch(new RegExp(`^NodesAway: .*${relayed}, ${silent}`));

      await taint([]);
      await ground.admin.create(NODE_LEASES_PATH, { metadata: { name: silent }, spec: { leaseDurationSeconds: 3600 } });
      for (const node of [relayed, silent]) {
        await stage.pass();
        expect(await taken()).toEqual([node]);
        await replace(node);
      }
      await stage.pass();
      expect(await ground.stateOf(stage.daemonSet)).toMatch(/^Complete/);
      expect(stage.events.map(({ type }) => type)).toEqual(['WorkloadUpgradeStarted', 'WorkloadUpgradeCompleted']);
    });

    it('costs two lists while nothing is to be done', async () => {
      await stage.addNodes(1);
      await stage.addDaemonSet();
      await stage.pass();
      ground.requests.length = 0;
      await stage.pass();
      const beyondTheSweeps = ground.requests.filter((line) => !/(nodes|leases)$/.test(line));
      expect(beyondTheSweeps).toEqual(['GET /apis/rockpool.dev/v1/staticpodsets', 'GET /apis/apps/v1/daemonsets']);
    });

    it('keeps the sweep only while its rollout moves, and so does a StaticPodSet', async () => {
      await stage.addNodes(1);
      await stage.addDaemonSet();
      await stage.changeDaemonSet('v2');
      expect([await stage.pass(), await stage.pass(), await stage.pass(660_000)]).toEqual([true, true, false]);
      await stage.clear();
      await stage.addStaticPodSet();
      expect([await stage.pass(), await stage.pass(), await stage.pass(660_000)]).toEqual([true, true, false]);
    });

    it('is told of a mistaken set-up once, and loses its condition when it opts out', async () => {
      await stage.addNodes(1);
      await stage.addDaemonSet('auto', 'RollingUpdate');
      await stage.changeDaemonSet('v2');
      await stage.pass();
      await stage.pass();
      expect(await ground.stateOf(stage.daemonSet)).toMatch(/^Invalid: .*OnDelete/);
      expect([await ground.eventsAbout(stage.name), await taken()]).toEqual([['Warning UpgradeInvalid'], []]);
      await ground.admin.patch(stage.daemonSet, 'merge', { metadata: { annotations: null } });
      await stage.pass();
      expect(await ground.stateOf(stage.daemonSet)).toBe('');
    });

    it('waits for "rockpool upgrade" on the node', async () => {
      const [node = ''] = await stage.addNodes(1);
      const upgrade = await startAgent(node);
      await stage.addDaemonSet('approve');
      await stage.changeDaemonSet('v2');
      await stage.pass();
      const workload = `daemonset/default/${stage.name}`;
      const [listed, unasked, unknown] = await Promise.all([
        upgrade('--json'),
        upgrade('--all'),
        upgrade('other', '-y'),
      ]);
      expect(listed).toMatchObject({ code: 3, stderr: '' });
      const changes = ['spec.containers[app].image: app:v1 -> app:v2'];
      expect(JSON.parse(listed.stdout).upgrades).toEqual([{ workload, revision: 'v2', state: 'waiting', changes }]);
      expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining('add --yes') });
      expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining(`There are: ${workload}`) });
      expect(await taken()).toEqual([]);

      const applying = upgrade(stage.name, '--yes');
      await expect.poll(taken).toEqual([node]);
      await replace(node);
      expect(await applying).toMatchObject({ code: 0, stdout: expect.stringContaining(`${workload}: upgraded`) });
      expect(await upgrade()).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('No static pod or DaemonSet waits'),
      });
    });
  });

  it("the manual's examples are in examples/workloads, and are accepted", async () => {
    const folder = join(REPOSITORY, 'examples/workloads');
    const manual = await readFile(join(REPOSITORY, 'docs/workloads.md'), 'utf8');
    for (const file of await readdir(folder)) expect(manual).toContain(await readFile(join(folder, file), 'utf8'));
    const { kubectlPath, kubeconfigPath } = ground.plane;
    const flags = [`--kubeconfig=${kubeconfigPath}`, '--cache-dir=', '-f', folder];
    stage = await WorkloadStage.on(ground.admin, ground.cloud);
    await promisify(execFile)(kubectlPath, ['apply', ...flags]);
    const till = '/apis/apps/v1/namespaces/default/daemonsets/till';
    await ground.admin.patch(`${till}/status`, 'merge', { status: { observedGeneration: 1 } });
    await stage.pass();
    expect(await ground.stateOf(till)).toMatch(/^Complete/);
    expect(await ground.stateOf('/apis/rockpool.dev/v1/staticpodsets/gateway')).toMatch(/^Complete: No node/);
  });
}
