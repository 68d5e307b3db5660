import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { Ledger } from '../../edge-agent/workloads/ledger.ts';
import { releaseStaticPods } from '../../edge-agent/workloads/release.ts';
import { NODES_PATH } from '../../lib/kube/resources.ts';
import { offerKey } from '../../lib/protocol/workloads/offers.ts';
import { WorkloadStage } from '../functions/workloads/stage.ts';
import { Box } from './box.ts';
import type { Ground } from './ground.ts';

const OFTEN = { interval: 30, timeout: 60_000 };

export function describeStaticPods(ground: Ground): void {
  let stage: WorkloadStage;
  let boxes: Box[];
  let own: string;

  async function addBoxes(count: number): Promise<[Box, ...Box[]]> {
    const start = async (name: string): Promise<Box> => Box.start(name, await ground.plane.connectionAsNode(name));
    const [first = '', ...rest] = await stage.addNodes(count);
    const started: [Box, ...Box[]] = [await start(first), ...(await Promise.all(rest.map(start)))];
    boxes = started;
    return started;
  }

  /** Lets the cloud and the nodes work until the set is in a state. */
  async function until(state: RegExp): Promise<void> {
    const turn = async (): Promise<string> => {
      await stage.pass();
      await Promise.all(boxes.map((box) => box.sync()));
      return ground.stateOf(stage.staticPodSet);
    };
    await expect.poll(turn, OFTEN).toMatch(state);
  }

  async function change(version: string, settings: object = {}, container: object = {}): Promise<void> {
    const template = { spec: { containers: [{ name: 'app', image: `app:${version}`, ...container }] } };
    await ground.admin.patch(stage.staticPodSet, 'merge', { spec: { template, ...settings } });
  }

  async function installed(count: number, settings: object = {}): Promise<[Box, ...Box[]]> {
    const started = await addBoxes(count);
    await stage.addStaticPodSet({ minReadySeconds: 1, maxUnavailable: '100%', ...settings });
    await until(/^Complete/);
    return started;
  }

  describe('a StaticPodSet', () => {
    beforeEach(async () => {
      stage = await WorkloadStage.on(ground.admin, ground.cloud);
      own = `rockpool-${stage.name}.yaml`;
      boxes = [];
    });
    afterEach(async () => {
      await Promise.all(boxes.map((box) => box[Symbol.asyncDispose]()));
      await stage.clear();
    });

    it('takes a bad revision back on one node, neither spreads nor repeats it, and resumes with a fixed one', async () => {
      const [first] = await installed(2);
      for (const box of boxes) box.behaviour.set('app:bad', 'crashing');
      await change('bad', { maxUnavailable: 1 });
      await until(/^Halted: .*the container app keeps exiting/);
      expect(boxes.filter(({ report }) => report?.state === 'reverted')).toHaveLength(1);
      for (const box of boxes) expect(await box.manifests()).toEqual({ [own]: 'app:v1' });

      const victim = boxes.find(({ report }) => report?.state === 'reverted') ?? first;
      await change('v2', { maxUnavailable: 2 });
      await until(/^Complete/);
      // It would pass now, if it were tried.
      victim.behaviour.clear();
      await victim.restart();
      await change('bad');
      await until(new RegExp(`^Halted: .*${victim.settings.node}`));
      expect(await victim.manifests()).toEqual({ [own]: 'app:v2' });
      expect(stage.events.map(({ type }) => type.replace('WorkloadUpgrade', ''))).toEqual(
        expect.arrayContaining(['Started', 'Completed', 'Halted']),
      );
    });

    it('keeps the old pod while the image is pulled, or the template is invalid, and is quiet afterwards', async () => {
      const [box] = await installed(1);
      await change('v2', {}, { comand: ['serve'] });
      await until(/^Blocked: .*unknown field "spec.containers\[0\].comand"/);
      await change('v2', {}, { envFrom: [{ secretRef: { name: 'keys' } }] });
      await until(/^Blocked: .*secret/);

      box.missingImages.add('app:v2');
      await change('v2');
      await until(/^Progressing/);
      await expect
        .poll(() => box.manifests(), OFTEN)
        .toEqual({ [own]: 'app:v1', [own.replace('.yaml', '.pull.yaml')]: 'app:v2' });
      box.missingImages.clear();
      await until(/^Complete/);
      expect(await box.manifests()).toEqual({ [own]: 'app:v2' });

      ground.requests.length = box.requests.length = 0;
      await until(/^Complete/);
      await box.stop();
      expect([box.requests, ground.requests.filter((line) => !line.startsWith('GET'))]).toEqual([[], []]);
    });

    it('gives up, offline, on a trial that restarts keep cutting short, and reset does so at once', async () => {
      const [box] = await installed(1);
      box.behaviour.set('app:v2', 'starting');
      await change('v2');
      await until(/Trying/);
      await expect.poll(() => box.manifests(), OFTEN).toEqual({ [own]: 'app:v2' });
      box.isOnline = false;
      await box.stop();
      await releaseStaticPods(box.settings);
      expect(await box.manifests()).toEqual({ [own]: 'app:v1' });

      const starts = async () => (await Ledger.open(box.settings.stateDir)).entry(stage.name).trial?.starts;
      for (const count of [2, 3]) {
        await box.restart();
        await expect.poll(starts, OFTEN).toBe(count);
      }
      await box.restart();
      await expect
        .poll(() => box.report, OFTEN)
        .toMatchObject({ state: 'reverted', reason: expect.stringContaining('kept restarting') });
      expect(await box.manifests()).toEqual({ [own]: 'app:v1' });
    });

    it("acts on no offer that the cluster's own objects do not bear out", async () => {
      const [box] = await installed(1, { upgrade: 'approve' });
      await change('v2');
      await until(/^AwaitingApproval/);
      const workload = { kind: 'StaticPodSet', name: stage.name } as const;
      for (const revision of [box.report?.revision, 'made-up', undefined]) {
        const annotations = {
          [offerKey(workload)]: revision ? JSON.stringify({ ...workload, revision, go: true }) : null,
        };
        await ground.cloud.patch(`${NODES_PATH}/${box.settings.node}`, 'merge', { metadata: { annotations } });
        box.requests.length = 0;
        await box.sync();
        await expect.poll(() => box.requests.join(), OFTEN).toContain(stage.staticPodSet);
        await expect
          .poll(() => box.report?.state, OFTEN)
          .toBe(revision === 'made-up' || !revision ? 'running' : 'waiting');
      }
      await box.stop();
      expect(await box.manifests()).toEqual({ [own]: 'app:v1' });
    });

    it("leaves another's manifest alone until it is adopted, and then outlasts the set", async () => {
      const [adopter, newcomer] = await addBoxes(2);
      const theirs = `metadata: {name: ${stage.name}, namespace: kube-system}\nspec: {containers: [{name: app, image: "app:v0"}]}`;
      await writeFile(adopter.pathOf('theirs.yaml'), theirs);
      await stage.addStaticPodSet({ minReadySeconds: 1 });
      await until(/^Blocked: .*theirs.yaml .* is not Rockpool's/);
      expect(await adopter.manifests()).toEqual({ 'theirs.yaml': 'app:v0' });

      await change('v1', { adopt: true });
      await until(/^Complete/);
      expect(await newcomer?.manifests()).toEqual({ [own]: 'app:v1' });
      await stage.clear();
      await stage.pass();
      await Promise.all(boxes.map((box) => box.sync()));
      await expect.poll(() => boxes.map(({ report }) => report), OFTEN).toEqual([undefined, undefined]);
      expect([await adopter.manifests(), await newcomer?.manifests()]).toEqual([{ 'theirs.yaml': 'app:v1' }, {}]);
    });

    it('knows its manifest again after its record is ruined, and needs no approval to keep it', async () => {
      const [box] = await installed(1, { upgrade: 'approve' });
      await box.stop();
      await writeFile(join(box.settings.stateDir, 'workloads/static-pods.json'), '{"format":1,"se');
      box.report = undefined;
      await box.restart();
      await expect.poll(() => box.report?.state, OFTEN).toMatch(/ready|trying|running/);
      await until(/^Complete/);
      expect(await box.manifests()).toEqual({ [own]: 'app:v1' });
    });

    it.each([
      [{ maxUnavailable: 0 }, 'maxUnavailable'],
      [{ maxUnavailable: 'half' }, 'maxUnavailable'],
      [{ upgrade: 'OTA' }, '"auto", "approve"'],
      [{ nodeSelector: undefined }, 'nodeSelector: Required'],
      [{ minReadySeconds: 600 }, 'must be more than minReadySeconds'],
    ])('is refused with %j', async (settings, complaint) => {
      await expect(stage.addStaticPodSet(settings)).rejects.toThrow(complaint);
    });
  });
}
