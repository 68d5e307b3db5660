#!/usr/bin/env node
// `rockpool` as a device installs it: the node's commands alone. It exits with 2 when it was called wrongly.
import { Command } from 'commander';
import { InputError } from '../lib/runtime/errors.ts';
import { nodeCommands } from './command.ts';
import { followRunningVersion, selfCheckCommand } from './upgrade/command.ts';
import { agentVersion } from './upgrade/version.ts';

/** Commander hands settings down only to the subcommands that it makes itself. */
function configure(command: Command): void {
  command.exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
  command.commands.forEach(configure);
}

const program = new Command('rockpool').description('Rockpool on a node').version(agentVersion());
for (const make of nodeCommands) program.addCommand(make());
program.addCommand(selfCheckCommand(), { hidden: true });
configure(program);
try {
  await followRunningVersion(process.argv.slice(2));
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof InputError ? `error: ${error.message}` : error);
  process.exit(1);
}
