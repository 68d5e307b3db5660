// A copy of the program on a node's disk. Its folder is named after its contents, so a new version never overwrites
// the one that runs, and damage shows.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';

export const DIGEST_LENGTH = 12;

export const manifestSchema = z.object({
  version: z.string(),
  engines: z.object({ node: z.string().optional() }).optional(),
});

/** Sorted paths from the folder. */
export async function filesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const name of (await readdir(folder, { recursive: true })).sort()) {
    if ((await stat(join(folder, name))).isFile()) files.push(name);
  }
  return files;
}

/** What goes after the dash in the name of the folder. Launchers work it out too, so it can never change. */
export async function digestOfFolder(folder: string, files?: readonly string[]): Promise<string> {
  const hash = createHash('sha256');
  for (const name of files ?? (await filesIn(folder))) {
    const path = join(folder, name);
    hash.update(`${name}\0${(await stat(path)).size}\0`);
    for await (const chunk of createReadStream(path)) hash.update(chunk);
  }
  return hash.digest('hex').slice(0, DIGEST_LENGTH);
}

export async function isIntact(folder: string): Promise<boolean> {
  return (await digestOfFolder(folder).catch(() => undefined)) === basename(folder).slice(-DIGEST_LENGTH);
}

/** Undefined if there is no copy in the folder. */
export function versionIn(folder: string): Promise<string | undefined> {
  return readFile(join(folder, 'package.json'), 'utf8')
    .then((text) => manifestSchema.parse(JSON.parse(text)).version)
    .catch(() => undefined);
}
