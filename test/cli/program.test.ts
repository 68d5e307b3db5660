// What holds for every command, the node's too, found by walking the tree.
import type { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { createProgram } from '../../cli/program.ts';
import { chosenBy, commandLinesIn, leavesOf, pathOf } from './command-lines.ts';

function helpOf(command: Command): string {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help;
}

function examplesOf(command: Command): string[][] {
  const [, section = ''] = helpOf(command).split(/^Examples?:$/m);
  // Prose may follow the examples, and is not indented.
  return commandLinesIn(section.replace(/^\S.*$/gm, ''));
}

const DESTRUCTIVE =
  /(remove|revoke|abort|reset|disable|disconnect|publish|keys rotate|pool (set|apply)|values (set|unset|apply))$/;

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
