// The manual's TypeScript is type-checked against the source, each example after the names that its page takes as given.
import { symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { blocksIn, PAGES, REPOSITORY, read } from '../docs/pages.ts';
import { run } from '../support/fleet.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const GIVEN: Record<string, string> = {
  'docs/aws.md': `
    import { Port, type IConnectable, type IVpc } from 'aws-cdk-lib/aws-ec2';
    declare const stack: import('aws-cdk-lib').Stack;
    declare const vpc: IVpc, eksCluster: IConnectable;
    declare const alarmTopic: import('aws-cdk-lib/aws-sns').ITopic;
    declare const operators: import('aws-cdk-lib/aws-iam').IGroup;`,
  'docs/dev-fleet.md': `
    import { DevFleet } from 'source/local/fleet/dev-fleet.ts';
    declare const dir: string;`,
  'docs/lab.md': `
    import { expectServicesWork } from 'source/test/lab/support/expectations.ts';
    import { Lab } from 'source/test/lab/support/lab.ts';
    import { webShop } from 'source/test/lab/support/workloads.ts';`,
};

const OUTDATED = `import { Rockpool } from 'rockpool';\nRockpool.gone();`;

test('each example compiles, and one that has gone out of date would be noticed', async () => {
  const folder = await scratchFolder();
  const examples = PAGES.flatMap((page) =>
    blocksIn(read(page), 'ts').map((code, index) => [`${basename(page)}.${index}`, `${GIVEN[page] ?? ''}\n${code}`]),
  );
  for (const [name, code] of [...examples, ['outdated', OUTDATED]]) {
    await writeFile(join(folder, `${name}.mts`), `${code}`);
  }
  const paths = { rockpool: [join(REPOSITORY, 'cdk/index.ts')], 'source/*': [join(REPOSITORY, '*')] };
  const config = { extends: join(REPOSITORY, 'tsconfig.json'), include: ['*.mts'], compilerOptions: { paths } };
  await writeFile(join(folder, 'tsconfig.json'), JSON.stringify(config));
  await symlink(join(REPOSITORY, 'node_modules'), join(folder, 'node_modules'));

  const { stdout } = await run(process.execPath, [join(REPOSITORY, 'node_modules/.bin/tsc'), '--project', folder]);
  expect(stdout.match(/[^/\n]*\.mts\(.*/g)).toEqual([expect.stringMatching(/^outdated.*'gone' does not exist/)]);
});
