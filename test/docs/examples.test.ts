// The manual's examples of files are read by the product's own readers. A YAML example's first line names its kind.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { readContext } from '../../cdk/context.ts';
import { factsSchema } from '../../cli/addons/wanted.ts';
import { readPoolsFile } from '../../cli/pool/file.ts';
import { readValuesFile } from '../../cli/values/file.ts';
import { configSchema, readConfig } from '../../edge-agent/host/config.ts';
import { listFileSchema } from '../../lib/addons/list-file.ts';
import { readAddonFile } from '../../lib/addons/source/addon-file.ts';
import { readSource } from '../../lib/addons/source.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { blocksIn, PAGES, REPOSITORY, read } from './pages.ts';

// The schema alone, since the bundles that a list names are not in the manual.
const readList = (path: string) => readUserFile(path, listFileSchema);

const READERS: Record<string, (path: string) => Promise<unknown>> = {
  'agent.yaml': readConfig,
  'part of agent.yaml': (path) => readUserFile(path, configSchema('/').partial()),
  'pools.yaml': (path) => readPoolsFile(path, ['shops']),
  'release.yaml': (path) => readSource(join(path, '..')),
  'addon.yaml': readAddonFile,
  'versions.yaml': readList,
  'facts.yaml': (path) => readUserFile(path, factsSchema),
};

async function readExample(example: string): Promise<unknown> {
  const kind = /^# (.+)/.exec(example)?.[1] ?? '';
  const reader = READERS[kind];
  if (!reader) throw new Error(`Start the example with a comment that names one of: ${Object.keys(READERS)}`);
  const path = join(await scratchFolder(), kind);
  await writeFile(path, example);
  return reader(path);
}

/** Kubernetes objects are tried on an API server in test/workloads, and a registry's settings are not Rockpool's. */
const isRockpools = (example: string): boolean => !/^(apiVersion|storage):/m.test(example);

const examples = PAGES.flatMap((page) => blocksIn(read(page), 'yaml').map((example) => ({ page, example })));

test.each(examples.filter(({ example }) => isRockpools(example)))('a file in $page is valid', async ({ example }) => {
  await expect(readExample(example)).resolves.toBeDefined();
});

test('an example that has gone out of date, or names no kind, would be noticed', async () => {
  await expect(readExample('# pools.yaml\npools: [{ name: a, lables: {} }]')).rejects.toThrow('unknown key');
  await expect(readExample('pools: []')).rejects.toThrow('Start the example with a comment');
});

test('every other example of YAML or JSON is well formed', () => {
  for (const { example } of examples) expect(() => parse(example), example).not.toThrow();
  for (const json of PAGES.flatMap((page) => blocksIn(read(page), 'json'))) {
    expect(() => JSON.parse(json), json).not.toThrow();
  }
});

test("the deploy page's cdk.json has only settings that the app takes", () => {
  const [json = ''] = blocksIn(read('docs/deploy.md'), 'json');
  const { context } = z.object({ context: z.record(z.string(), z.unknown()) }).parse(JSON.parse(json));
  expect(readContext(context)).toEqual(context);
});

test('the files in examples/ that no other test runs are valid', async () => {
  const registered = new Map([['dev', new Set(['shop-17', 'shop-18'])]]);
  expect(await readValuesFile(join(REPOSITORY, 'examples/values.yaml'), registered)).toHaveLength(3);
  expect(await readList(join(REPOSITORY, 'examples/release-agent.yaml'))).toHaveProperty('agents.stable');
});
