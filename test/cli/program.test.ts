// What holds for every command, the node's too, found by walking the tree.
import type { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { createProgram } from '../../cli/program.ts';

const leavesOf = (command: Command): Command[] =>
  command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];

const pathOf = (command: Command): string =>
  command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();

function helpOf(command: Command): string {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help;
}

/** The arguments of each use of `rockpool` under the heading, as a shell would split them. */
function examplesOf(command: Command): string[][] {
  const [, section = ''] = helpOf(command)
    .replaceAll('\\\n', ' ')
    .split(/^Examples?:$/m);
  return [...section.matchAll(/^ {2}(?:.*[ (])?rockpool ((?:'[^']*'|"[^"]*"|[^#|>)\n])*)/gm)].map(([, line = '']) =>
    (line.match(/('[^']*'|"[^"]*"|\S)+/g) ?? []).map((word) => word.replace(/['"]/g, '')),
  );
}

/** Parses as the real command does, and gives the path of the command that would have run. */
async function chosenBy(args: readonly string[]): Promise<string | undefined> {
  const program = createProgram();
  let chosen: string | undefined;
  for (const leaf of leavesOf(program)) {
    leaf.configureOutput({ writeErr: () => {} }).action(() => {
      chosen = pathOf(leaf);
    });
  }
  await program.parseAsync(args, { from: 'user' });
  return chosen;
}

const DESTRUCTIVE = /(remove|revoke|abort|reset|disable|disconnect|publish|keys rotate|values (set|unset|apply))$/;

describe.each(leavesOf(createProgram()).map((command) => [pathOf(command), command] as const))(
  '%s',
  (path, command) => {
    test('describes itself and its options', () => {
      expect(
        [command, ...command.options].map((it) => ('flags' in it ? it.description : it.description())),
      ).not.toContain('');
    });

    test('has an example, and each of its examples is a valid command line', async () => {
      expect(await Promise.all(examplesOf(command).map(chosenBy))).toContain(path);
    });

    if (DESTRUCTIVE.test(path)) {
      test('can be told not to ask first', () => {
        expect(command.options.map(({ long }) => long)).toContain('--yes');
      });
    }
  },
);

test('an example that has gone out of date would be noticed', async () => {
  await expect(chosenBy(['pool', 'set', 'shop', '--gone'])).rejects.toThrow('unknown option');
});
