// The manual's command lines are parsed as the real command would parse them, and none is run.
import { expect, test } from 'vitest';
import { messageOf } from '../../lib/runtime/errors.ts';
import manifest from '../../package.json' with { type: 'json' };
import { chosenBy, commandLinesIn } from '../cli/command-lines.ts';
import { blocksIn, PAGES, read } from './pages.ts';

async function faultsIn(markdown: string): Promise<string[]> {
  const faults: string[] = [];
  for (const args of blocksIn(markdown, 'sh').flatMap(commandLinesIn)) {
    await chosenBy(args).catch((error: unknown) => faults.push(`rockpool ${args.join(' ')}: ${messageOf(error)}`));
  }
  return faults;
}

test.each(PAGES)('each use of rockpool in a code block of %s is a valid command line', async (page) => {
  expect(await faultsIn(read(page))).toEqual([]);
});

test('one that has gone out of date would be noticed', async () => {
  expect(await faultsIn('```sh\nsudo rockpool join \\\n  --gone   # a remark\n```')).toEqual([
    expect.stringContaining("unknown option '--gone'"),
  ]);
});

test.each(PAGES)('each npm script that %s names exists', (page) => {
  const named = read(page).match(/(?<=npm run (?:-s )?)[a-z][\w:]*/g) ?? [];
  expect(named.filter((script) => !(script in manifest.scripts))).toEqual([]);
});
