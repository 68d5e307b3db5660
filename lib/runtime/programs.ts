// Finds the programs that the build puts in dist/, from source and from a bundle alike.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InputError } from './errors.ts';

export type Program =
  'agent' | 'cli' | 'cloud' | 'cluster-agent' | 'dashboard' | 'lambda' | 'stand-in-kubelet' | 'supervisor';

function packageRoot(folder = dirname(fileURLToPath(import.meta.url))): string {
  if (existsSync(join(folder, 'package.json')) || dirname(folder) === folder) return folder;
  return packageRoot(dirname(folder));
}

/** The agent's folder is a package too, and the only one on a device. */
function isDevicePackage(root: string): boolean {
  const manifest = join(root, 'package.json');
  return existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).name === 'rockpool-agent';
}

export function programPath(program: Program): string {
  const root = packageRoot();
  if (program === 'agent' && isDevicePackage(root)) return join(root, 'main.js');
  const path = join(root, 'dist', program, program === 'lambda' ? 'main.mjs' : 'main.js');
  if (!existsSync(path)) throw new InputError(`${path} is missing. Run "npm run build" in ${root}.`);
  return path;
}
