// Makes the agent's folder a package by itself: a device needs that folder and Node.js, and nothing else.
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const PREBUILDS = 'node_modules/classic-level/prebuilds';
/** macOS is for dev fleets. */
const PLATFORMS = ['linux-x64', 'linux-arm64', 'linux-arm', 'darwin-x64+arm64'];

/** Has the store's library look for its binary beside the bundle. */
export const storeBesideProgram = {
  name: 'store-beside-program',
  setup({ initialOptions, onLoad }) {
    // Written in the file itself, `import.meta` would make esbuild take it for an ES module.
    initialOptions.define = { ...initialOptions.define, BUNDLE_FOLDER: 'import.meta.dirname' };
    onLoad({ filter: /classic-level[/\\]binding\.js$/ }, () => ({
      contents: "module.exports = require('node-gyp-build')(BUNDLE_FOLDER);",
    }));
  },
};

export async function devicePackage(outdir) {
  for (const platform of PLATFORMS) {
    // Each old file is unlinked first, so an agent that has it loaded runs on.
    await cp(join(PREBUILDS, platform), join(outdir, 'prebuilds', platform), { recursive: true });
  }
  await cp('LICENSE', join(outdir, 'LICENSE'));
  await cp('edge-agent/node-options', join(outdir, 'node-options'));
  const { version, license, type, engines } = JSON.parse(await readFile('package.json', 'utf8'));
  const manifest = { name: 'rockpool-agent', version, description: 'Rockpool on a node', license, type, engines };
  const text = JSON.stringify({ ...manifest, bin: { rockpool: 'main.js' } }, undefined, 2);
  await writeFile(join(outdir, 'package.json'), `${text}\n`);
}
