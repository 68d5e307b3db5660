// Copies a box's disk before and after each change that an upgrade makes to it, and boots every copy.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { codeOf } from '../../../lib/runtime/errors.ts';
import { type Box, JOINED, Site } from './site.ts';

const disk = vi.hoisted((): { onChange: (path: string) => void; freeBlocks?: number } => ({ onChange: () => {} }));

vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  const watched =
    <Args extends [unknown, ...unknown[]]>(change: (...args: Args) => Promise<void>) =>
    async (...args: Args): Promise<void> => {
      disk.onChange(String(args[0]));
      await change(...args);
      disk.onChange(String(args[0]));
    };
  const statfs = async (path: string) => {
    const stats = await real.statfs(path);
    return { ...stats, bavail: disk.freeBlocks ?? stats.bavail };
  };
  return { ...real, statfs, rename: watched(real.rename), rm: watched(real.rm), writeFile: watched(real.writeFile) };
});

const NEW = '1.1.0';
const PATIENCE = { timeout: 100_000, interval: 20 };

type Image = ReadonlyMap<string, Buffer>;

function imageOf({ layout }: Box): Image {
  const paths = [layout.releases, layout.state].flatMap((folder) => {
    const names = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder, { recursive: true }) : [];
    return names.map((name) => join(folder, String(name)));
  });
  const files = paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  return new Map(files.map((path) => [path.slice(layout.root.length), readFileSync(path)]));
}

/** Gives every state that the disk went through on the way to that outcome. */
async function film(site: Site, outcome: object): Promise<Image[]> {
  const box = site.box('a');
  const images = new Map<string, Image>();
  const shoot = (): void => {
    try {
      const image = imageOf(box);
      const description = [...image].map(([path, bytes]) => [path.replace(/[-\w]+\.tmp$/, ''), bytes.toString('hex')]);
      images.set(JSON.stringify(description), image);
    } catch (error) {
      // A change that was under way moved a file, and has its own picture when it ends.
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  };
  disk.onChange = (path) => path.startsWith(box.layout.root) && shoot();
  box.onStart = shoot;
  site.powerOn();
  await vi.waitFor(() => expect(box.note).toMatchObject(outcome), PATIENCE);
  await box.powerOff();
  return [...images.values()];
}

describe.runIf(process.platform === 'linux')('a power cut at any step', { timeout: 120_000 }, () => {
  it.each([
    ['of a good upgrade only delays it', undefined, { running: NEW, phase: 'current' }],
    ['of a bad upgrade ends on the old version', 'crashes', { running: JOINED, phase: 'failed' }],
  ] as const)('%s', async (_, defect, outcome) => {
    await using site = await Site.create(['a']);
    if (defect) site.defects[NEW] = defect;
    site.cloud.assign({ current: site.cloud.release(NEW) });
    const images = await film(site, outcome);
    const choiceIn = (image: Image): string =>
      image.get('/opt/rockpool/releases/choice')?.toString().split(' ')[0] ?? '';
    const stages = defect ? ['', 'due', 'trial', 'failed', 'settled'] : ['', 'due', 'trial', 'probation'];
    expect([...new Set(images.map(choiceIn))]).toEqual(stages);

    const copies = await Promise.all(images.map(() => Site.create(['a'], site.cloud)));
    onTestFinished(async () => void (await Promise.all(copies.map((copy) => copy[Symbol.asyncDispose]()))));
    const boots = images.map(async (image, index) => {
      const copy = copies[index] ?? site;
      const box = copy.box('a');
      Object.assign(copy.defects, site.defects);
      for (const [path, bytes] of image) {
        mkdirSync(dirname(join(box.layout.root, path)), { recursive: true });
        writeFileSync(join(box.layout.root, path), bytes);
      }
      box.powerOn();
      const step = `after ${[...image.keys()].join(', ')}`;
      await vi.waitFor(() => expect(box.note, step).toMatchObject(outcome), PATIENCE);
      await vi.waitFor(() => expect(choiceIn(imageOf(box)), step).toBe(stages.at(-1)), PATIENCE);
      expect(box.starts[0], step).toBe(['due', 'probation'].includes(choiceIn(image)) ? NEW : JOINED);
      const isKnownBad = ['failed', 'settled'].includes(choiceIn(image));
      if (defect)
        expect(
          box.starts.filter((version) => version === NEW),
          step,
        ).toHaveLength(isKnownBad ? 0 : 1);
    });
    await Promise.all(boots);
  });
});

it.runIf(process.platform === 'linux')('a full disk is reported before anything is fetched', async () => {
  await using site = await Site.create(['a']);
  disk.freeBlocks = 100;
  onTestFinished(() => {
    disk.freeBlocks = undefined;
  });
  site.cloud.assign({ current: site.cloud.release(NEW) });
  site.powerOn();
  const refusal = { phase: 'refused', wanted: NEW, reason: expect.stringMatching(/^it needs 33 MB free in /) };
  await vi.waitFor(() => expect(site.box('a').note).toMatchObject(refusal), PATIENCE);
  expect([site.cloud.served.requests, readdirSync(site.box('a').layout.releases)]).toEqual([0, []]);
});
