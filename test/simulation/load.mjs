// Bundles the simulator with the product's own source. Only what touches the outside is exchanged for a stand-in.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, relative, resolve } from 'node:path';
import { compileFunction } from 'node:vm';
import { build } from 'esbuild';

const HERE = import.meta.dirname;
const ROOT = join(HERE, '../..');
const standIn = (name) => join(HERE, 'stand-ins', `${name}.ts`);

const STAND_INS = {
  'node:crypto': 'crypto',
  'node:dgram': 'dgram',
  'node:events': 'events',
  'node:timers/promises': 'timers',
  'node:tls': 'tls',
  'node:zlib': 'zlib',
  mqtt: 'mqtt',
  'lib/net/dial.ts': 'dial',
  'lib/net/http.ts': 'http',
  'edge-agent/cache/vault.ts': 'vault',
  'edge-agent/device/rotation.ts': 'idle',
  'edge-agent/device/vouch.ts': 'idle',
  'edge-agent/pool/notes/exchange.ts': 'idle',
};

const standIns = {
  name: 'stand-ins',
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ path, importer, resolveDir }) => {
      const isPackage = !/^[./]/.test(path);
      const name = STAND_INS[isPackage ? path : relative(ROOT, resolve(resolveDir, path))];
      if (name && !importer.startsWith(HERE)) return { path: standIn(name) };
      // The AWS SDK is imported and never used here. Without side effects, it is not loaded.
      return isPackage ? { path, external: true, sideEffects: !path.startsWith('@aws-sdk/') } : undefined;
    }),
};

/** Each bug's expression is put beside the sound one, and `planted.bug` chooses between them. */
const planting = (bugs) => ({
  name: 'planting',
  setup({ onLoad }) {
    for (const [file, own] of new Map(bugs.map(({ file }) => [file, bugs.filter((bug) => bug.file === file)]))) {
      onLoad({ filter: new RegExp(`/${file}$`) }, async ({ path }) => {
        let contents = await readFile(path, 'utf8');
        for (const { name, sound, faulty } of own) {
          const pieces = contents.split(sound);
          if (pieces.length < 2) throw new Error(`${file} no longer has "${sound}". Update "${name}" in bugs.ts`);
          contents = pieces.join(`(planted.bug === ${JSON.stringify(name)} ? (${faulty}) : (${sound}))`);
        }
        return { contents, loader: 'ts' };
      });
    }
  },
});

/** Gives the exports of simulator.ts, and `planted`, whose `bug` may be set to the name of one of `bugs`. */
export async function loadSimulator(bugs = []) {
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [join(HERE, 'simulator.ts')],
    inject: [standIn('globals'), standIn('abort')],
    plugins: [standIns, planting(bugs)],
    bundle: true,
    write: false,
    format: 'cjs',
    platform: 'node',
    target: 'node20.19',
    logLevel: 'silent',
    logOverride: { 'empty-import-meta': 'silent' },
  });
  const [module, planted] = [{ exports: {} }, { bug: undefined }];
  const evaluate = compileFunction(outputFiles[0].text, ['module', 'require', 'planted'], { filename: 'simulator' });
  evaluate(module, createRequire(import.meta.url), planted);
  return { ...module.exports, planted };
}
