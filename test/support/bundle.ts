// A test's own program as one file, which starts several times faster than one that looks for its modules.
import { symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { englishZod, shakenZod } from '../../scripts/build/slimming.mjs';

/** Gives the program's path, in `dir`. */
export async function bundleInto(dir: string, entry: string): Promise<string> {
  await symlink(resolve('node_modules'), join(dir, 'node_modules'));
  const outfile = join(dir, 'program.mjs');
  await build({
    ...{ entryPoints: [entry], outfile, bundle: true, minify: true },
    ...{ format: 'esm', platform: 'node', target: 'node20', mainFields: ['module', 'main'] },
    external: ['classic-level', 'dynalite'],
    plugins: [englishZod, shakenZod],
    banner: { js: "import { createRequire as make } from 'node:module'; const require = make(import.meta.url);" },
  });
  return outfile;
}
