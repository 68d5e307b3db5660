// Installs what the lab needs and this machine lacks, from Debian and conda-forge. It is safe to repeat.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import {
  CONDA_ENVIRONMENTS,
  fail,
  isPresent,
  missingDebianPackages,
  PATH,
  requireRootOnLinux,
} from './lab-packages.mjs';

function run(command, ...args) {
  const env = { ...process.env, PATH, DEBIAN_FRONTEND: 'noninteractive' };
  const { status } = spawnSync(command, args, { env, stdio: ['ignore', 'inherit', 'inherit'] });
  if (status !== 0) fail(`"${command} ${args.join(' ')}" failed, so the lab is not installed.`);
}

requireRootOnLinux();

const missing = missingDebianPackages();
if (missing.length > 0) {
  if (!isPresent('apt-get')) fail(`The lab needs Debian or Ubuntu, for these packages: ${missing.join(', ')}.`);
  console.log(`Installing ${missing.join(', ')}`);
  run('apt-get', 'update', '-qq');
  run('apt-get', 'install', '-y', '-qq', '--no-install-recommends', ...missing);
}

for (const { prefix, packages, mark } of CONDA_ENVIRONMENTS) {
  if (existsSync(mark)) continue;
  const conda = ['micromamba', 'mamba', 'conda'].find(isPresent);
  if (!conda) fail(`Put micromamba, mamba or conda on PATH, to install ${packages.join(', ')}.`);
  console.log(`Installing ${packages.join(', ')} in ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  run(conda, 'create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages);
  writeFileSync(mark, '');
}
console.log('The lab has all that it needs.');
