// The signed files of releases. A node keeps those that its list names, for a member that comes back later.
import { open, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../lib/protocol/releases/signed-file.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';

/** Small enough that a ping never waits long behind one. */
const PART_BYTES = 128 * 1024;
const NAME = /^([0-9a-f]{64})\.(agent|part|agent\..*\.tmp)$/;

export class Parcels {
  readonly #held = new Set<string>();

  constructor(private readonly folder: string) {}

  /** By digest. */
  get held(): string[] {
    return [...this.#held].sort();
  }

  /** Where a download gathers. */
  partialPath(digest: string): string {
    return join(this.folder, `${digest}.part`);
  }

  /** Undefined if it is missing or damaged. */
  async read(digest: string): Promise<Buffer | undefined> {
    const bytes = await readFile(this.#path(digest)).catch(() => undefined);
    if (bytes && digestOf(bytes) === digest) return bytes;
    this.#held.delete(digest);
    return undefined;
  }

  /** Empty if there is no more, or it cannot be read. */
  async readPart(digest: string, offset: number): Promise<Buffer> {
    try {
      if (!this.#held.has(digest)) return Buffer.alloc(0);
      const file = await open(this.#path(digest));
      const { buffer, bytesRead } = await file
        .read(Buffer.alloc(PART_BYTES), 0, PART_BYTES, offset)
        .finally(() => file.close());
      return buffer.subarray(0, bytesRead);
    } catch {
      return Buffer.alloc(0);
    }
  }

  async put(digest: string, bytes: Buffer): Promise<void> {
    await writeAtomically(this.#path(digest), bytes);
    this.#held.add(digest);
    await rm(this.partialPath(digest), { force: true });
  }

  /** Removes all others, and takes up those of these that an earlier run left. */
  async keepOnly(digests: readonly string[]): Promise<void> {
    for (const digest of this.#held) if (!digests.includes(digest)) this.#held.delete(digest);
    for (const name of await readdir(this.folder)) {
      const [, digest, kind] = NAME.exec(name) ?? [];
      if (!digest) continue;
      if (!digests.includes(digest) || kind?.endsWith('.tmp')) await rm(join(this.folder, name), { force: true });
      else if (kind === 'agent' && !this.#held.has(digest) && (await this.read(digest))) this.#held.add(digest);
    }
  }

  #path(digest: string): string {
    return join(this.folder, `${digest}.agent`);
  }
}
