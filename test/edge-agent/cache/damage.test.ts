import { cp, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { holdingId } from '../../../edge-agent/cache/holding.ts';
import { seeded, withBitFlipped } from '../../support/properties.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { listOf, objectOf, rowsOf, Story, type Versions } from './story.ts';
import { openStore } from './test-store.ts';

const SECRETS = { owner: 'serviceaccount:shop:till', question: listOf('secrets'), form: 'object' } as const;
const SECRETS_ID = holdingId(SECRETS.owner, SECRETS.question, SECRETS.form);

/** Three runs of the agent, which leave two tables and a log. */
let sound: string;
let latest: Versions;
const files = { oldTable: '', newTable: '', log: '', manifest: '', current: 'CURRENT' };
/** Where in the log the withdrawals are, and where its last write starts. */
const places = { withdrawal: 0, lastWrite: 0, end: 0 };

async function namesIn(dir: string, pattern: RegExp): Promise<string[]> {
  return (await readdir(join(dir, 'store'))).filter((name) => pattern.test(name)).sort();
}

beforeAll(async () => {
  sound = await mkdtemp(join(tmpdir(), 'rockpool-store-'));
  for (const run of [1, 2, 3]) {
    await using store = await openStore(sound);
    const story = await Story.load(store);
    const [log = ''] = await namesIn(sound, /\.log$/);
    const logged = async (): Promise<number> =>
      store.flushed().then(async () => (await stat(join(sound, 'store', log))).size);
    if (run === 1) {
      for (const key of ['access/early', 'access/late', 'token/late', 'access/standing']) store.putJson(key, true);
      await story.holdings.keep(SECRETS_ID, SECRETS, rowsOf([objectOf('password', 1)]));
    } else if (run === 2) {
      store.delete('access/early');
    } else {
      places.withdrawal = await logged();
      store.putJson('access/late', false);
      store.delete('token/late');
      await story.holdings.forget([SECRETS_ID]);
    }
    for (let step = 0; step < 4; step++) latest = await story.advance();
    places.lastWrite = await logged();
    if (run === 3) latest = latest.with(-1, story.advanceReplica());
    places.end = await logged();
    files.log = log;
  }
  [files.oldTable = '', files.newTable = '', files.manifest = ''] = await namesIn(sound, /\.ldb$|^MANIFEST/);
});
afterAll(() => rm(sound, { recursive: true }));

interface Outcome {
  readonly served: Versions;
  readonly warnings: readonly string[];
}

/** Whatever the harm: nothing is wrong, no right comes back, any loss is reported, and the store works on. */
async function after(file: string, harm: (bytes: Buffer) => Buffer | undefined): Promise<Outcome> {
  const dir = await scratchFolder();
  await cp(sound, dir, { recursive: true });
  const path = join(dir, 'store', file);
  const harmed = harm(await readFile(path));
  await (harmed ? writeFile(path, harmed) : rm(path));

  const warnings: string[] = [];
  let served: Versions;
  let written: Versions;
  {
    await using store = await openStore(dir, warnings);
    const story = await Story.load(store);
    served = await story.served();
    expect(await story.holdings.read(SECRETS_ID)).toBeUndefined();
    const rights = [...(await store.entries('access/')), ...(await store.entries('token/'))];
    const granted = rights.filter(([, value]) => `${value}` === 'true').map(([name]) => name);
    expect(granted.filter((name) => name !== 'standing')).toEqual([]);
    if (served.join() !== latest.join() || granted.length === 0) expect(store.damaged).toBe(true);
    expect(warnings.filter((line) => line.includes('the store is damaged'))).toHaveLength(Number(store.damaged));
    written = await story.advance();
  }
  await using store = await openStore(dir);
  expect(await (await Story.load(store)).served()).toEqual(written);
  return { served, warnings };
}

function placesIn(length: number, count: number): number[] {
  return [0, 1, length - 1, ...fc.sample(fc.noBias(fc.nat(length - 1)), seeded(count))];
}

it('finds nothing to report in a sound store', async () => {
  expect(await after(files.log, (bytes) => bytes)).toEqual({ served: latest, warnings: [] });
});

const TEARS = [
  ['cut', (bytes: Buffer, at: number) => bytes.subarray(0, at)],
  ['zero-filled', (bytes: Buffer, at: number) => bytes.fill(0, at)],
] as const;

describe('the last write', () => {
  it.each(TEARS)('%s from any byte gives the value before it, and is reported', async (_, harm) => {
    // A record's header has seven bytes, and its last few may be zero anyway.
    for (const at of [4, 6, 7, ...placesIn(places.end - places.lastWrite - 4, 5)]) {
      const { served, warnings } = await after(files.log, (bytes) => harm(bytes, places.lastWrite + at));
      expect(served).toEqual(latest.with(-1, (latest.at(-1) ?? 0) - 1));
      expect(warnings).toEqual([expect.stringContaining('some writes are lost')]);
    }
  });

  it.each(TEARS)("%s while it replaces all of kubelet's pods leaves the old ones, and never none", async (_, harm) => {
    const facts = { owner: 'kubelet', question: listOf('pods'), form: 'object' } as const;
    const id = holdingId(facts.owner, facts.question, facts.form);
    const [old, fresh] = [rowsOf([objectOf('a', 1), objectOf('b', 2)]), rowsOf([objectOf('c', 3)])];
    const whole = await scratchFolder();
    const logIn = async (dir: string): Promise<string> => join(dir, 'store', (await namesIn(dir, /\.log$/))[0] ?? '');
    const ends: number[] = [];
    {
      await using store = await openStore(whole);
      const { holdings } = await Story.load(store);
      for (const rows of [old, fresh]) {
        await holdings.keep(id, facts, rows);
        await store.flushed();
        ends.push((await stat(await logIn(whole))).size);
      }
    }
    const [start = 0, end = 0] = ends;
    for (const at of placesIn(end - start - 4, 8)) {
      const dir = await scratchFolder();
      await cp(whole, dir, { recursive: true });
      const log = await logIn(dir);
      await writeFile(log, harm(await readFile(log), start + at));
      await using store = await openStore(dir);
      const held = await (await Story.load(store)).holdings.read(id);
      expect({ rows: held?.rows, damaged: store.damaged }, `at byte ${at}`).toEqual({ rows: old, damaged: true });
    }
  });
});

it('brings back no right whose withdrawal is lost from the middle of the log', async () => {
  const { warnings } = await after(files.log, (bytes) => withBitFlipped(bytes, (places.withdrawal + 20) * 8));
  expect(warnings).toEqual([expect.stringMatching(/[1-9] remembered rights/)]);
});

describe.each(['log', 'oldTable', 'newTable', 'manifest', 'current'] as const)('the %s', (kind) => {
  const isIndex = kind === 'manifest' || kind === 'current';
  const lengthOf = async (): Promise<number> => (await stat(join(sound, 'store', files[kind]))).size;
  const harm = async (change: (bytes: Buffer) => Buffer | undefined): Promise<void> => {
    const { served, warnings } = await after(files[kind], change);
    // These only list the other files, so nothing need be lost with them.
    if (isIndex) expect({ served, warnings: warnings.length }).toEqual({ served: latest, warnings: 1 });
  };

  it('can be deleted', () => harm(() => undefined));

  it('can be cut short', async () => {
    for (const at of placesIn(await lengthOf(), 3)) await harm((bytes) => bytes.subarray(0, at));
  });

  it('can have a bit flipped', async () => {
    const bits = 8 * (await lengthOf());
    // A table ends in its index, which is small and matters most.
    const late = placesIn(Math.min(bits, 8000), isIndex ? 0 : 5).map((back) => bits - 1 - back);
    for (const bit of [...placesIn(bits, 6), ...late]) await harm((bytes) => withBitFlipped(bytes, bit));
  });
});

it('loses only the one value whose key LevelDB can no longer parse', async () => {
  const { served } = await after(files.oldTable, (bytes) =>
    withBitFlipped(bytes, 8 * (bytes.indexOf('standing') + 'standing'.length) + 5),
  );
  expect(served).toEqual(latest);
});

it('keeps what is written after damage has put keys out of order', async () => {
  const { warnings } = await after(files.newTable, (bytes) => withBitFlipped(bytes, 8 * bytes.indexOf('row/') + 3));
  expect(warnings).toHaveLength(1);
});

it("serves kubelet's older list when the whole log is lost", async () => {
  const { served } = await after(files.log, () => undefined);
  expect(served).toEqual([8, 8, 8, 8]);
});

it.each([
  ['lost', undefined],
  ['another', Buffer.from(Buffer.alloc(32, 7).toString('base64'))],
])('starts empty, and says why, when the key is %s', async (_, key) => {
  const { served, warnings } = await after('../key', () => key);
  expect(served).toEqual([undefined, undefined, undefined, undefined]);
  expect(warnings).toEqual([expect.stringContaining('store.keyFile')]);
});
