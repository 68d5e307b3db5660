// The copies of the agent on this node's disk: the one that `join` installed, and the releases beside it.
import { chmod, mkdir, readdir, rename, rm, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { AgentRelease } from '../../lib/protocol/releases/agent-release.ts';
import { syncFolder } from '../install/files.ts';
import { JOINED } from './choice.ts';
import { digestOfFolder, isIntact, versionIn } from './copy.ts';
import type { Launch } from './launch.ts';

const STAGING = 'staging';
const COPY = /^agent-[0-9a-f]{12}$/;

export class Shelf {
  constructor(private readonly launch: Pick<Launch, 'releases' | 'joined' | 'own'>) {}

  /** The version of each copy, by its name. */
  async versions(): Promise<Map<string, string>> {
    const versions = new Map<string, string>();
    for (const name of [JOINED, ...(await readdir(this.launch.releases)).filter((each) => COPY.test(each))]) {
      const version = await versionIn(this.#folderOf(name));
      if (version) versions.set(name, version);
    }
    return versions;
  }

  isIntact(name: string): Promise<boolean> {
    return isIntact(this.#folderOf(name));
  }

  async freeBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(this.launch.releases);
    return bavail * bsize;
  }

  /** Gives the copy's name. It gets that only once it is whole on the disk, and `inspect` has not thrown. */
  async add({ files }: AgentRelease, inspect: (folder: string) => Promise<void>): Promise<string> {
    const staging = join(this.launch.releases, STAGING);
    await remove(staging);
    try {
      const folders = new Set([staging]);
      for (const { path, content, executable } of files) {
        const file = join(staging, path);
        for (let folder = dirname(file); !folders.has(folder); folder = dirname(folder)) folders.add(folder);
        await mkdir(dirname(file), { recursive: true });
        await writeFile(file, content, { flush: true });
        // The service's umask would keep other users from running `rockpool`.
        await chmod(file, executable ? 0o755 : 0o644);
      }
      for (const folder of folders) await chmod(folder, 0o755).then(() => syncFolder(folder));
      const name = `agent-${await digestOfFolder(staging)}`;
      await inspect(staging);
      // A copy of that name is a damaged one.
      await remove(this.#folderOf(name));
      await rename(staging, this.#folderOf(name));
      await syncFolder(this.launch.releases);
      return name;
    } finally {
      await remove(staging);
    }
  }

  /** The running copy and the joined one always stay. */
  async keepOnly(names: readonly string[]): Promise<void> {
    for (const name of await readdir(this.launch.releases)) {
      const folder = this.#folderOf(name);
      const isSpare = name === STAGING || (COPY.test(name) && !names.includes(name) && folder !== this.launch.own);
      if (isSpare) await remove(folder);
    }
  }

  #folderOf(name: string): string {
    return name === JOINED ? this.launch.joined : join(this.launch.releases, name);
  }
}

function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true });
}
