// Makes a fresh clone ready to run: installs the locked dependencies if they are not there, and builds.
// It runs before anything is installed, so it uses nothing but Node.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

function packagesIn(lockfile) {
  return existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, 'utf8')).packages : {};
}

function run(...args) {
  // Standard output is left to the command that follows, which may print JSON.
  const { status } = spawnSync(process.execPath, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Rockpool needs Node.js 20.19 or later, and this is ${process.versions.node}.`);
  process.exit(1);
}

const installed = packagesIn('node_modules/.package-lock.json');
const upToDate = Object.entries(packagesIn('package-lock.json')).every(
  ([path, locked]) => path === '' || locked.optional || installed[path]?.version === locked.version,
);

if (!upToDate) {
  console.error('Installing the packages of package-lock.json. This can take a few minutes, and is done once.');
  run(process.env.npm_execpath, 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
}
run('scripts/build.mjs');
