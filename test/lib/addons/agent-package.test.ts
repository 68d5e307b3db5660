import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readAgentPackage } from '../../../lib/addons/agent-package.ts';
import { readListFile } from '../../../lib/addons/list-file.ts';
import { testFolder } from '../../support/releases.ts';

const AGENT = {
  'package.json': JSON.stringify({ name: 'rockpool-agent', version: '0.1.0', engines: { node: '>=20.19' } }),
  'main.js': '',
};

it('packs what a Linux node needs, under the version that it is given', async () => {
  const extras = ['main.js.map', '.DS_Store', 'prebuilds/darwin-x64+arm64/a.node', 'prebuilds/linux-arm/a.node'];
  await using folder = await testFolder({ ...AGENT, ...Object.fromEntries(extras.map((path) => [path, ''])) });
  const { files, ...release } = await readAgentPackage(folder.dir, '0.2.0-rc.1');
  expect(release).toEqual({ version: '0.2.0-rc.1', node: '20.19.0' });
  expect(files.map(({ path }) => path)).toEqual(['main.js', 'package.json', 'prebuilds/linux-arm/a.node']);
  expect(JSON.parse(String(files[1]?.content))).toMatchObject({ version: '0.2.0-rc.1' });
});

it('says why a folder cannot be a release', async () => {
  await using folder = await testFolder(AGENT);
  await expect(readAgentPackage(join(folder.dir, 'none'))).rejects.toThrow(/is not the agent's folder/);
  await expect(readAgentPackage(folder.dir, 'v2')).rejects.toThrow(/"v2" cannot be an agent's version/);
  await symlink('main.js', join(folder.dir, 'link.js'));
  await expect(readAgentPackage(folder.dir)).rejects.toThrow(/link.js cannot be in a release: it is a link/);
});

it.each([
  ['agents: {}\n', /offers nothing/],
  ['agents:\n  stable: 0.2\n', /list.yaml:2: .*a published version such as 0.2.0/],
  ['agents:\n  stable: 0.2.0-rc.1\n', /list.yaml:2: 0.2.0-rc.1 is a pre-release/],
  ['agents:\n  stable: list.yaml\n', /list.yaml:2: .*not a Rockpool agent release/],
])('names the mistake in the list %j', async (text, message) => {
  await using folder = await testFolder({ 'list.yaml': text });
  await expect(readListFile(join(folder.dir, 'list.yaml'))).rejects.toThrow(message);
});
