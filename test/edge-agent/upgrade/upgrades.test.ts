import { randomBytes } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { readChoice } from '../../../edge-agent/upgrade/choice.ts';
import type { UpgradeNote } from '../../../lib/protocol/notes/upgrade.ts';
import { createKey, rotateKey } from '../../../lib/protocol/releases/keys.ts';
import { programOf } from './cloud.ts';
import { type Box, JOINED, Site } from './site.ts';

vi.setConfig({ testTimeout: 120_000, maxConcurrency: 20 });

const NEW = '1.1.0';
const upgraded = { running: NEW, phase: 'current' } as const;
const bulk = (): Record<string, Buffer> => ({ 'prebuilds/linux/store.node': randomBytes(300_000) });

async function reach(boxes: Box | readonly Box[], note: Partial<Record<keyof UpgradeNote, unknown>>): Promise<void> {
  for (const box of [boxes].flat()) {
    await vi.waitFor(() => expect(box.note, box.name).toMatchObject(note), { timeout: 90_000, interval: 20 });
  }
}

/** A leader does not wait for followers that it has yet to meet. */
async function meet(boxes: readonly Box[]): Promise<void> {
  await vi.waitFor(
    () => expect(boxes.map((box) => box.peersInSight)).toEqual(boxes.map(() => boxes.length - 1)),
    90_000,
  );
}

async function reboot(box: Box): Promise<void> {
  await box.powerOff();
  box.powerOn();
}

const kept = ({ layout }: Box): string[] =>
  readdirSync(layout.releases).map((name) => name.replace(/[0-9a-f]{12,}/, '*'));

describe.runIf(process.platform === 'linux').concurrent('a pool', () => {
  it('downloads once, upgrades one at a time with the leader last, and serves a member that was dead', async () => {
    await using site = await Site.create(['a', 'b', 'c', 'dead']);
    const [alive, dead] = [site.boxes.slice(0, 3), site.box('dead')];
    for (const box of alive) box.powerOn();
    await meet(alive);
    site.box('b').hasUplink = false;
    site.cloud.assign({ current: site.cloud.release(NEW, { files: bulk() }) });
    await reach(alive, upgraded);
    dead.powerOn();
    await reach(dead, upgraded);
    expect(site.turns.join()).toMatch(/^(b,c|c,b),a,dead$/);
    expect([site.mostAtOnce, site.cloud.served.requests]).toEqual([1, 1]);
  });

  it('stops at the first failure, and tries again after a restart only if the operator asks', async () => {
    await using site = await Site.create(['a', 'b', 'c']);
    site.defects[NEW] = 'crashes';
    site.powerOn();
    await meet(site.boxes);
    const offer = { current: site.cloud.release(NEW) };
    site.cloud.assign(offer);
    const failed = { running: JOINED, wanted: NEW, phase: 'failed', reason: 'it exited with status 1' };
    const first = await vi.waitFor(() => site.box(site.turns[0] ?? 'that took a turn'), 90_000);
    const others = site.boxes.filter((box) => box !== first);
    await reach(first, failed);
    await reboot(first);
    await reach(first, failed);
    await reach(others, { phase: 'waiting', reason: `it failed on ${first.name}` });
    expect([first, ...others].map(({ starts }) => starts)).toEqual([[JOINED, NEW, JOINED, JOINED], [JOINED], [JOINED]]);

    delete site.defects[NEW];
    site.cloud.assign(offer, { attempt: 1 });
    await reach(site.boxes, upgraded);
  });

  it('upgrades under a leader that has no key, and beside a member that passes on a false copy', async () => {
    await using site = await Site.create(['a', 'b', 'c']);
    site.box('a').keys = [];
    for (const name of ['a', 'b']) site.box(name).powerOn();
    const current = site.cloud.release(NEW);
    site.cloud.assign({ current });
    await reach(site.box('b'), upgraded);
    await reach(site.box('a'), { running: JOINED, phase: 'refused', reason: expect.stringContaining('--release-key') });
    writeFileSync(join(site.box('b').layout.releases, `${current.digest}.agent`), randomBytes(current.size));
    site.box('c').powerOn();
    await reach(site.box('c'), upgraded);
    expect(site.cloud.served.requests).toBe(2);
  });
});

describe.runIf(process.platform === 'linux').concurrent('a node', () => {
  async function alone(): Promise<Site> {
    const site = await Site.create(['a']);
    site.powerOn();
    return site;
  }

  it('fetches at once, waits for the window, and leaves a recalled release outside it with no download', async () => {
    await using site = await alone();
    const { cloud } = site;
    const offer = { current: cloud.release(NEW) };
    const window = { opensAt: cloud.tick + 3_600_000, closesAt: cloud.tick + 7_200_000 };
    cloud.assign(offer, { window });
    await reach(site.boxes, { phase: 'waiting', reason: 'it waits for the maintenance window' });
    cloud.skew = 3_600_000;
    await reach(site.boxes, upgraded);
    cloud.skew = 7_200_000;
    cloud.assign(offer, { window, take: 'previous', recalled: true });
    await reach(site.boxes, { running: JOINED, phase: 'current' });
    expect([site.box('a').starts, cloud.served.requests]).toEqual([[JOINED, NEW, JOINED], 1]);
  });

  it('runs the version before a release that was damaged on its disk, and mends that with no download', async () => {
    await using site = await alone();
    const box = site.box('a');
    site.cloud.assign({ current: site.cloud.release(NEW) });
    await reach(box, upgraded);
    const { program } = await readChoice(box.layout.releases);
    writeFileSync(join(box.layout.releases, program, 'main.js'), 'damage');
    await reboot(box);
    await reach(box, upgraded);
    expect([box.starts, site.cloud.served.requests]).toEqual([[JOINED, NEW, JOINED, NEW], 1]);
  });

  it('does not start a mended release outside its window', async () => {
    await using site = await alone();
    const { cloud } = site;
    const [box, offer] = [site.box('a'), { current: cloud.release(NEW) }];
    cloud.assign(offer, { window: { opensAt: cloud.tick - 1000, closesAt: cloud.tick + 3_600_000 } });
    await reach(box, upgraded);
    await box.powerOff();
    const { program } = await readChoice(box.layout.releases);
    writeFileSync(join(box.layout.releases, program, 'main.js'), 'damage');
    cloud.skew = 7_200_000;
    box.powerOn();
    await reach(box, { running: JOINED, phase: 'waiting' });
    await reboot(box);
    await vi.waitFor(() => expect(box.starts).toHaveLength(4), 90_000);
    expect(box.starts).toEqual([JOINED, NEW, JOINED, JOINED]);
  });

  it('keeps only the releases that it could still need', async () => {
    await using site = await alone();
    for (const version of ['1.1.0', '1.2.0', '1.3.0']) {
      site.cloud.assign({ current: site.cloud.release(version) });
      await reach(site.boxes, { running: version, phase: 'current' });
    }
    await vi.waitFor(
      () => expect(kept(site.box('a')).sort()).toEqual(['*.agent', 'agent-*', 'agent-*', 'choice']),
      30_000,
    );
  });

  it('goes on with a download that keeps breaking off, and fetches no byte twice', async () => {
    await using site = await alone();
    const current = site.cloud.release(NEW, { files: bulk() });
    site.cloud.cutAfter = 100_000;
    site.cloud.assign({ current });
    await reach(site.boxes, upgraded);
    expect(site.cloud.served).toEqual({ requests: 4, bytes: current.size });
  });

  it('follows a rotation, and then trusts neither the old key nor an older list, even after a reboot', async () => {
    await using site = await alone();
    const { cloud } = site;
    const key = rotateKey(cloud.key);
    cloud.assign({ current: cloud.release(NEW) }, { key, sequence: 5 });
    await reach(site.boxes, upgraded);
    await reboot(site.box('a'));
    const stolen = { current: cloud.release('6.6.6') };
    cloud.assign(stolen, { sequence: 6 });
    await reach(site.boxes, { phase: 'refused', reason: expect.stringContaining('retired or was never trusted') });
    cloud.assign(stolen, { key, sequence: 4 });
    await reach(site.boxes, { phase: 'refused', reason: expect.stringContaining('list 4 is older than list 5') });
    expect(cloud.served.requests).toBe(1);
  });

  it.each([
    ['needs a later Node.js', { node: '999.0.0' }, 'refused', /needs Node.js 999.0.0/, 0],
    ['a stranger signed', { key: createKey() }, 'failed', /unknown key/, 1],
    ['does not start', { files: { 'main.js': 'broken(' } }, 'failed', /does not start: SyntaxError/, 1],
    ['is another version', { files: { 'main.js': programOf('3.0.0')['main.js'] ?? '' } }, 'failed', /version 3.0.0/, 1],
    ['would lock the old version out of the store', { files: programOf(NEW, 2) }, 'failed', /no way back/, 1],
  ])('does not switch to a release that %s', async (_, options, phase, reason, downloads) => {
    await using site = await alone();
    site.cloud.assign({ current: site.cloud.release(NEW, options) });
    await reach(site.boxes, { running: JOINED, wanted: NEW, phase, reason: expect.stringMatching(reason) });
    expect([site.box('a').starts, site.cloud.served.requests]).toEqual([[JOINED], downloads]);
    expect(kept(site.box('a')).filter((name) => name !== '*.agent')).toEqual([]);
  });

  it.each([
    ['is deaf to kubelet', 'it did not serve kubelet', 1],
    ['loses the cloud', 'it did not reach the cloud', 3],
  ] as const)('goes back from a release that %s', async (defect, reason, trials) => {
    await using site = await alone();
    site.defects[NEW] = defect;
    site.cloud.assign({ current: site.cloud.release(NEW) });
    await reach(site.boxes, { running: JOINED, phase: 'failed', reason });
    expect(site.turns).toHaveLength(trials);
  });

  it('does not blame a release for outages, however many of its trials they spoil', async () => {
    await using site = await alone();
    const box = site.box('a');
    box.onStart = (version) => {
      if (version === NEW && site.turns.length <= 3) box.hasUplink = false;
    };
    site.cloud.assign({ current: site.cloud.release(NEW) });
    for (const outage of [1, 2, 3]) {
      await vi.waitFor(() => expect(box.starts).toHaveLength(1 + 2 * outage), 90_000);
      await reach(box, { running: JOINED, phase: 'waiting' });
      box.hasUplink = true;
    }
    await reach(box, upgraded);
  });

  it('gives up on a release whose trials all end in a power cut', async () => {
    await using site = await alone();
    const box = site.box('a');
    box.onStart = (version) => version === NEW && reboot(box);
    site.cloud.assign({ current: site.cloud.release(NEW) });
    await reach(box, { running: JOINED, phase: 'failed', reason: '3 trials of it were cut short' });
  });
});
