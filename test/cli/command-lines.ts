// Walks the tree of commands, and reads command lines against it without running them.
import type { Command } from 'commander';
import { createProgram } from '../../cli/program.ts';

export const leavesOf = (command: Command): Command[] =>
  command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];

export const pathOf = (command: Command): string =>
  command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();

/** The arguments of each use of `rockpool` in some lines of shell, as a shell would split them. */
export function commandLinesIn(script: string): string[][] {
  const uses = script.replaceAll('\\\n', ' ').matchAll(/^(?:[^#\n]*[ (])?rockpool ((?:'[^']*'|"[^"]*"|[^#|>)\n])*)/gm);
  return [...uses].map(([, line = '']) =>
    (line.match(/('[^']*'|"[^"]*"|\S)+/g) ?? []).map((word) => word.replace(/['"]/g, '')),
  );
}

/** Parses as the real command does, and gives the path of the command that would have run. */
export async function chosenBy(args: readonly string[]): Promise<string | undefined> {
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
