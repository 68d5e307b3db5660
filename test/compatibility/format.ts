// What the tests need to know of a message or a stored format.
import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { scratchFolder } from '../support/scratch-folder.ts';

export interface Format<T = unknown> {
  /** Samples are filed under it, so it never changes. */
  readonly name: string;
  readonly examples: readonly T[];
  write(content: T): Buffer | Promise<Buffer>;
  /** Gives back at least what was written. */
  read(bytes: Buffer): unknown;
  /** For a format that carries a version of its own: the same bytes in the next one, and what the reader must say. */
  readonly next?: { from(bytes: Buffer): Buffer | Promise<Buffer> } & (
    | { readonly refusal: RegExp }
    /** Or what it must give instead, where it can do without. */
    | { readonly takenFor: unknown }
  );
  /** Why an unknown field is not simply ignored, if it is not. */
  readonly closed?: string;
}

export function format<T>(spec: Format<T>): Format {
  return spec;
}

/** The next version of a JSON document. */
export function restamped(bytes: Buffer, field = 'format'): Buffer {
  return Buffer.from(JSON.stringify({ ...JSON.parse(bytes.toString()), [field]: 99 }));
}

/** The same, for one file of a packed folder. */
export function restampedIn(file: string, field?: string): (bytes: Buffer) => Promise<Buffer> {
  return (bytes) =>
    packFolder(async (dir) => {
      const path = join(await unpackFolder(bytes, dir), file);
      await writeFile(path, restamped(await readFile(path), field));
    });
}

export const NEWER = /has format 99, from a newer release\. Run that release/;

/** Whatever `fill` leaves in an empty folder, as one buffer. */
export async function packFolder(fill: (dir: string) => Promise<unknown>): Promise<Buffer> {
  const dir = await scratchFolder();
  await fill(dir);
  const files: Record<string, string> = {};
  for (const path of (await readdir(dir, { recursive: true })).sort()) {
    // LevelDB's LOG is a diary, with the folder's path in it.
    if (/\bLOG(\.old)?$/.test(path) || !(await stat(join(dir, path))).isFile()) continue;
    files[path] = await readFile(join(dir, path), 'base64');
  }
  return Buffer.from(JSON.stringify(files));
}

export async function unpackFolder(bytes: Buffer, dir?: string): Promise<string> {
  const into = dir ?? (await scratchFolder());
  for (const [path, base64] of Object.entries<string>(JSON.parse(bytes.toString()))) {
    await mkdir(dirname(join(into, path)), { recursive: true });
    await writeFile(join(into, path), base64, 'base64');
  }
  return into;
}
