// Opens the store's LevelDB, keeping as much of a damaged one as is sound.
import { existsSync } from 'node:fs';
import { open as openFile, readdir, rename, rm, stat, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { codeOf, InputError, messageOf } from '../../lib/runtime/errors.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';

export type Level = ClassicLevel<string, Buffer>;

/** The one value that is not encrypted. */
export const FORMAT_KEY = 'format';
const FORMAT = 1;
const FORMAT_TEXT = /^rockpool store, format (\d+) \(\1\)$/;

/** How LevelDB frames the records of its manifest. */
const [BLOCK_BYTES, HEADER_BYTES, LENGTH_AT] = [32_768, 7, 4];
const SPARE_BYTES = 4 * 1024 * 1024;

function causeOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? error.cause : error;
}

/** A file that is shorter than LevelDB expects is an invalid argument to it. */
export function isCorruption(error: unknown): boolean {
  return /Corruption|No such file|Invalid argument/.test(messageOf(causeOf(error)));
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true });
}

function endsWhole(manifest: Buffer): boolean {
  let at = 0;
  while (at + HEADER_BYTES <= manifest.length) {
    const room = BLOCK_BYTES - (at % BLOCK_BYTES);
    if (room >= HEADER_BYTES && manifest[at + HEADER_BYTES - 1] === 0) return false;
    at += room < HEADER_BYTES ? room : HEADER_BYTES + manifest.readUInt16LE(at + LENGTH_AT);
  }
  return at > 0 && at === manifest.length;
}

/** Without a whole manifest LevelDB would open all the same, and delete the tables that it then knows nothing of. */
async function requireManifest(path: string): Promise<void> {
  const names = await readdir(path).catch((): string[] => []);
  if (!names.some((name) => /\.(ldb|log)$/.test(name))) return;
  const current = (await readIfPresent(join(path, 'CURRENT')))?.toString();
  const name = names.find((each) => each.startsWith('MANIFEST-') && `${each}\n` === current);
  const manifest = name && (await readIfPresent(join(path, name)));
  if (!manifest || !endsWhole(manifest)) throw new Error('Corruption: the list of its files is lost or cut short');
}

async function open(path: string): Promise<Level> {
  const options = { valueEncoding: 'buffer', compression: false, cacheSize: 256 * 1024, writeBufferSize: 1024 * 1024 };
  // LevelDB maps each file that it has open, and what it has read of them counts as resident. These are its least.
  const files = { maxOpenFiles: 74, maxFileSize: 1024 * 1024 };
  const level: Level = new ClassicLevel(path, { ...options, ...files });
  await level.open().catch((error: unknown) => {
    if (codeOf(causeOf(error)) !== 'LEVEL_LOCKED') throw causeOf(error);
    throw new InputError(`Another agent is using ${path}. Stop it, or give this one a stateDir of its own.`);
  });
  try {
    // The number is written twice, so that damage cannot make the store seem newer than it is.
    const [, format] = FORMAT_TEXT.exec((await level.get(FORMAT_KEY))?.toString() ?? '') ?? [];
    if (Number(format) > FORMAT) {
      throw new InputError(`${path} has format ${format}, from a newer agent. Run that agent, or delete the folder.`);
    }
    if (!format) await level.put(FORMAT_KEY, Buffer.from(`rockpool store, format ${FORMAT} (${FORMAT})`));
    return level;
  } catch (error) {
    await level.close();
    throw error;
  }
}

/** Throws if the disk is full or failing, which is no reason to give up what it holds. */
export async function openLevel(path: string, report: (damage: string) => void, knownDamaged = false): Promise<Level> {
  // A crash came between the two renames of `replaceLevel`.
  if (!existsSync(path) && existsSync(`${path}.new`)) await rename(`${path}.new`, path);
  await remove(`${path}.old`);
  try {
    if (!knownDamaged) return await requireManifest(path).then(() => open(path));
  } catch (error) {
    if (!isCorruption(error)) throw error;
    report(`it is being repaired (${messageOf(error)})`);
  }
  try {
    await ClassicLevel.repair(path);
    // A repair leaves there the files that it has replaced, and nothing else would ever delete them.
    await remove(join(path, 'lost'));
    return await open(path);
  } catch (error) {
    if (!isCorruption(error)) throw error;
    report(`it is beyond repair, and is set aside as ${path}.damaged (${messageOf(error)})`);
  }
  await remove(`${path}.damaged`);
  await rename(path, `${path}.damaged`);
  return open(path);
}

/** Fills a new LevelDB and puts it in the old one's place. Returns false, having changed nothing, if it cannot be filled. */
export async function replaceLevel(
  path: string,
  fill: (fresh: Level) => Promise<void>,
  closeOld: () => Promise<void>,
): Promise<boolean> {
  try {
    await remove(`${path}.new`);
    const fresh = await open(`${path}.new`);
    await fill(fresh).finally(() => fresh.close());
  } catch {
    await remove(`${path}.new`);
    return false;
  }
  await closeOld();
  await rename(path, `${path}.old`);
  await rename(`${path}.new`, path);
  const folder = await openFile(dirname(path));
  await folder.sync().finally(() => folder.close());
  return true;
}

/** Throws unless there is space to open the store, which rewrites its log. Free blocks say nothing of a quota. */
export async function requireRoom(path: string): Promise<void> {
  const logs = (await readdir(path)).filter((name) => name.endsWith('.log'));
  const sizes = await Promise.all(logs.map(async (name) => (await stat(join(path, name))).size));
  const needed = sizes.reduce((sum, size) => sum + size, SPARE_BYTES);
  const { bavail, bsize } = await statfs(path);
  if (bavail * bsize < needed) throw new Error('the disk is full');
  const trial = join(path, 'TRIAL');
  await writeFile(trial, Buffer.alloc(needed)).finally(() => rm(trial, { force: true }));
}
