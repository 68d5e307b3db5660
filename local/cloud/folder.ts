// Values on disk, a file for each key, that only their owner can read. Blobs, secrets and devices are kept this way.
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreAbsence, readIfPresent, writeAtomically } from '../../lib/runtime/files.ts';

/** Tells a value from a half-written file, and keeps the keys "." and ".." from naming a folder. */
const SUFFIX = '.value';

export class Folder {
  constructor(private readonly dir: string) {}

  read(key: string): Promise<Buffer | undefined> {
    return readIfPresent(this.#pathOf(key));
  }

  write(key: string, value: Uint8Array | string): Promise<void> {
    return writeAtomically(this.#pathOf(key), value);
  }

  delete(key: string): Promise<void> {
    return rm(this.#pathOf(key), { force: true });
  }

  /** In order. */
  async keys(): Promise<string[]> {
    await mkdir(this.dir, { recursive: true });
    const names = (await readdir(this.dir)).filter((name) => name.endsWith(SUFFIX));
    return names.map((name) => decodeURIComponent(name.slice(0, -SUFFIX.length))).sort();
  }

  async writtenAt(key: string): Promise<number | undefined> {
    const stats = await stat(this.#pathOf(key)).catch(ignoreAbsence);
    return stats && Math.floor(stats.mtimeMs);
  }

  #pathOf(key: string): string {
    return join(this.dir, `${encodeURIComponent(key)}${SUFFIX}`);
  }
}
