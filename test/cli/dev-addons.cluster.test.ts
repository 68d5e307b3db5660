// The manual's first steps with add-ons, run as they stand on its page: the example release, on a dev fleet.
import { cp } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { programPath } from '../../lib/runtime/programs.ts';
import { hostOf } from '../../local/cluster/binaries.ts';
import { blocksIn, REPOSITORY, read, sectionIn } from '../docs/pages.ts';
import { run } from '../support/fleet.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

it('brings the example release to a dev fleet, and lets its users switch an add-on', async () => {
  const [publishing = '', using = '', ending = ''] = blocksIn(sectionIn(read('docs/addons.md'), 'Try it'), 'sh');
  const home = await scratchFolder();
  await cp(join(REPOSITORY, 'examples'), join(home, 'examples'), { recursive: true });
  const env = {
    ...process.env,
    // The key goes in the user's home, and the binaries are in the real one.
    HOME: home,
    XDG_CONFIG_HOME: undefined,
    ROCKPOOL_KEY: undefined,
    XDG_CACHE_HOME: dirname(hostOf(process.env).cache),
    NODE: process.execPath,
    CLI: programPath('cli'),
  };
  // A line at a time, so that each command has its own time limit.
  const shell = async (script: string): Promise<string> => {
    let output = '';
    for (const line of script.trim().split('\n')) {
      const built = line.replace('npx rockpool', '"$NODE" "$CLI"');
      const { code, stdout, stderr } = await run('sh', ['-c', `cd && exec ${built}`], env);
      expect(code, `${line}\n${stderr}`).toBe(0);
      output += stdout;
    }
    return output;
  };
  const [dir, slowly] = ['.rockpool/addons', { interval: 1000, timeout: 120_000 }];

  onTestFinished(async () => void (await shell(ending)));
  await shell(publishing);
  await expect
    .poll(() => shell(`npx rockpool monitoring clusters --cluster dev --dir ${dir}`), slowly)
    .toMatch(/^dns +-( +1\.34\.0){3}/m);

  const deployments = () => shell(`${dir}/bin/kubectl --kubeconfig ${dir}/admin.kubeconfig get deployments -A -o name`);
  expect(await deployments()).not.toContain('status-page');
  await shell(using);
  await expect.poll(deployments, slowly).toContain('status-page');
});
