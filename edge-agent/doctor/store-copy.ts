// Opens the agent's store as the agent would after a power cut, without touching it. LevelDB has one user at a time
// and writes as it opens, so this opens a copy.
import { existsSync } from 'node:fs';
import { copyFile, mkdtemp, readdir, rm, stat, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '../../lib/runtime/errors.ts';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { Cipher } from '../cache/cipher.ts';
import { Store } from '../cache/store.ts';
import { QUIET } from './quiet.ts';

const ATTEMPTS = 5;
const KEY_BYTES = 32;

/** The agent would start with an empty store. */
export class NoStore extends Error {}

/** Changes when LevelDB makes or deletes a file, and not when it adds to its log. */
async function outlineOf(path: string): Promise<string> {
  const names = (await readdir(path)).sort();
  const manifests = names.filter((name) => name.startsWith('MANIFEST-'));
  const sizes = await Promise.all(manifests.map(async (name) => (await stat(join(path, name))).size));
  return [...names, ...sizes].join();
}

async function copyStore(from: string, to: string): Promise<void> {
  // The witness goes first: one that is ahead of the log means damage.
  const names = (await readdir(from)).sort((a, b) => Number(b === 'WITNESS') - Number(a === 'WITNESS'));
  for (const name of names) {
    // Tables are most of the store and never change, so they are linked. LevelDB reads a table under the older
    // extension, and writes only the newer, so it cannot write through the link.
    if (name.endsWith('.ldb')) await symlink(join(from, name), join(to, name.replace(/ldb$/, 'sst')));
    else if (/^(WITNESS|CURRENT|MANIFEST-\d+|\d+\.log)$/.test(name)) await copyFile(join(from, name), join(to, name));
  }
}

async function readCopy<T>(path: string, cipher: Cipher, read: (store: Store) => Promise<T>): Promise<T> {
  const copy = await mkdtemp(join(tmpdir(), 'rockpool-doctor-'));
  try {
    await copyStore(path, copy);
    await using store = await Store.open(copy, cipher, QUIET);
    const result = await read(store);
    if (!store.isWritable) throw new Error(`its copy in ${tmpdir()} would not open, so that folder may be full`);
    return result;
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}

/** `read` is repeated if the agent rearranged its files meanwhile, which would look like damage. */
export async function readStore<T>(path: string, keyFile: string, read: (store: Store) => Promise<T>): Promise<T> {
  const key = Buffer.from((await readIfPresent(keyFile))?.toString() ?? '', 'base64');
  if (key.length !== KEY_BYTES || !existsSync(path)) throw new NoStore();
  const cipher = new Cipher(key);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      const before = await outlineOf(path);
      const result = await readCopy(path, cipher, read);
      if (before === (await outlineOf(path))) return result;
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  throw new Error('it kept changing while it was read');
}
