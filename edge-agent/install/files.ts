// A path's whole state, as something to compare, to keep in the journal and to put back.
import { randomUUID } from 'node:crypto';
import { chmod, lstat, mkdir, open, readdir, readFile, readlink, rename, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { ignoreAbsence, writeAtomically } from '../../lib/runtime/files.ts';

export const fileStateSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('absent') }),
  z.object({ type: z.literal('link'), target: z.string() }),
  z.object({ type: z.literal('file'), base64: z.string(), mode: z.int() }),
]);
export type FileState = z.infer<typeof fileStateSchema>;

export function fileOf(content: string | Buffer, mode: number): FileState {
  return { type: 'file', base64: Buffer.from(content).toString('base64'), mode };
}

/** A link counts, wherever it leads. */
export async function exists(path: string): Promise<boolean> {
  return (await lstat(path).catch(ignoreAbsence)) !== undefined;
}

/** Undefined if there is no such folder. */
export function namesIn(folder: string): Promise<string[] | undefined> {
  return readdir(folder).catch(ignoreAbsence);
}

export async function stateOf(path: string): Promise<FileState> {
  const stats = await lstat(path).catch(ignoreAbsence);
  if (!stats) return { type: 'absent' };
  if (stats.isSymbolicLink()) return { type: 'link', target: await readlink(path) };
  return fileOf(await readFile(path), stats.mode & 0o777);
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r').catch(ignoreAbsence);
  await folder?.sync().finally(() => folder.close());
}

/** After a power cut the path has its old state or the new. This also clears away what such a cut left beside it. */
export async function putState(path: string, state: FileState): Promise<void> {
  const folder = dirname(path);
  for (const name of (await namesIn(folder)) ?? []) {
    if (name.replace(/\.[0-9a-f-]{36}\.tmp$/, '/') === `${basename(path)}/`) await rm(join(folder, name));
  }
  if (state.type === 'file') {
    await writeAtomically(path, Buffer.from(state.base64, 'base64'), state.mode);
    // The umask may have taken bits away.
    return chmod(path, state.mode);
  }
  if (state.type === 'link') {
    const temporary = `${path}.${randomUUID()}.tmp`;
    await mkdir(folder, { recursive: true });
    await symlink(state.target, temporary);
    await rename(temporary, path);
  } else {
    await rm(path, { force: true });
  }
  await syncFolder(folder);
}
