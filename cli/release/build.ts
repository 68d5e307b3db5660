// `rockpool release build` and `check`: from a source folder to a signed bundle.
import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type BundleFile, readBundleFile } from '../../lib/addons/bundle-file.ts';
import { checkSuccession, outlineOf } from '../../lib/addons/compatibility.ts';
import { readSigningKey } from '../../lib/addons/key-file.ts';
import { Mistakes } from '../../lib/addons/source/mistakes.ts';
import { readSource } from '../../lib/addons/source.ts';
import { type BundleRef, type Release, refOf, sealBundle } from '../../lib/protocol/releases/bundle.ts';
import { keyId, keysOf, type SigningKey } from '../../lib/protocol/releases/keys.ts';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { writeAtomically } from '../../lib/runtime/files.ts';
import { print, printJson } from '../output.ts';

export interface CheckOptions {
  readonly previous?: readonly string[];
}

export interface BuildOptions extends CheckOptions {
  readonly key: string;
  readonly output: string;
  readonly json?: boolean;
}

function summary({ version, addons }: Release): string {
  const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
  const objects = addons.flatMap(({ templates }) => templates);
  return `release ${version} (${counted(addons.length, 'add-on')}, ${counted(objects.length, 'object')})`;
}

function requireSuccession(dir: string, release: Release, earlier: readonly BundleFile[]): void {
  const mistakes = new Mistakes();
  for (const bundle of earlier) {
    for (const { addon, message } of checkSuccession(outlineOf(bundle.release), outlineOf(release))) {
      const folder = join(dir, 'addons', addon);
      mistakes.add(existsSync(join(folder, 'addon.yaml')) ? join(folder, 'addon.yaml') : folder, message);
    }
  }
  if (mistakes.any) throw mistakes.toError();
}

/** What this key, or one before it, has built into a folder. Other files there are none of our business. */
async function bundlesIn(folder: string, key: SigningKey): Promise<BundleFile[]> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith('.bundle'));
  const bundles: BundleFile[] = [];
  for (const name of names) {
    const bundle = await readBundleFile(join(folder, name)).catch(() => undefined);
    if (bundle && keysOf(key).includes(bundle.signer)) bundles.push(bundle);
  }
  return bundles;
}

/** The bundle that is already at the path, if any. Only a bundle may be overwritten. */
async function bundleAt(path: string): Promise<BundleFile[]> {
  if (!existsSync(path) || (await stat(path)).size === 0) return [];
  const bundle = await readBundleFile(path).catch(() => {
    throw new InputError(`${path} exists, and is not a bundle. Remove it, or choose another --output.`);
  });
  return [bundle];
}

/** `name` is the file's, if `output` is a folder. */
export async function outputPath(output: string, name: string): Promise<string> {
  const isFolder = /[/\\]$/.test(output) || (await stat(output).catch(() => undefined))?.isDirectory();
  return isFolder ? join(output, name) : output;
}

interface Built {
  readonly title: string;
  readonly file: string;
  readonly bytes: Buffer;
  readonly ref: BundleRef;
  readonly key: SigningKey;
}

export async function writeRelease({ title, file, bytes, ref, key }: Built, { json }: BuildOptions): Promise<void> {
  await writeAtomically(file, bytes, 0o644).catch((error: unknown) => {
    throw new InputError(`Cannot write ${file}: ${messageOf(error)}. Choose another --output.`);
  });
  if (json) return printJson({ ...ref, file, key: keyId(key.publicKey) });
  print(`${title} built as ${file}\n  ${ref.size} bytes, SHA-256 ${ref.digest}, key ${keyId(key.publicKey)}`);
}

export async function checkRelease(dir: string, { previous = [] }: CheckOptions): Promise<void> {
  const release = await readSource(dir);
  requireSuccession(dir, release, await Promise.all(previous.map(readBundleFile)));
  print(`${summary(release)} has no mistakes`);
}

export async function buildRelease(dir: string, options: BuildOptions): Promise<void> {
  const release = await readSource(dir);
  const key = await readSigningKey(options.key);
  const file = await outputPath(options.output, `rockpool-${release.version}.bundle`);
  const named = await Promise.all((options.previous ?? []).map(readBundleFile));
  requireSuccession(dir, release, [...named, ...(await bundleAt(file)), ...(await bundlesIn(dirname(file), key))]);

  const bytes = sealBundle(release, key);
  await writeRelease({ title: summary(release), file, bytes, ref: refOf(release, bytes), key }, options);
}
