#!/usr/bin/env node
// The `rockpool` command. It exits with 0 on success, 1 on a failure, and 2 when it was called wrongly.
import { Command, CommanderError } from 'commander';
import { nodeCommands } from '../edge-agent/command.ts';
import { networkCommand } from '../edge-agent/network/commands/index.ts';
import { codeOf, InputError } from '../lib/runtime/errors.ts';
import manifest from '../package.json' with { type: 'json' };
import { addonsCommand } from './addons.ts';
import { clusterCommand } from './cluster.ts';
import { dashboardCommand } from './dashboard.ts';
import { devCommand } from './dev.ts';
import { keysCommand } from './keys.ts';
import { monitoringCommand } from './monitoring.ts';
import { fleetNetworkCommand } from './network.ts';
import { nodeCommand } from './node.ts';
import { note, printable } from './output.ts';
import { poolCommand } from './pool.ts';
import { releaseCommand } from './release.ts';
import { rolloutCommand } from './rollout.ts';
import { statusCommand } from './status.ts';
import { tokenCommand } from './token.ts';
import { valuesCommand } from './values.ts';

/** Commander hands settings down only to the subcommands that it makes itself. */
function configure(command: Command): void {
  command
    .exitOverride()
    .showHelpAfterError('Add --help to see the options and an example.')
    .configureOutput({ outputError: (text, write) => write(printable(text)) });
  command.commands.forEach(configure);
}

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // Anything but an InputError is a fault in Rockpool, and its stack is what a report needs.
  note(`error: ${error instanceof InputError ? error.message : error instanceof Error ? error.stack : error}`);
  return 1;
}

// A reader such as `head` may leave early. The command still finishes, so that no change stops half-way.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') throw error;
  });
}

// The SDK's version is pinned, so its notice about later ones is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const program = new Command('rockpool').description(manifest.description).version(manifest.version);
const groups = {
  'The fleet:': [
    statusCommand,
    dashboardCommand,
    clusterCommand,
    poolCommand,
    nodeCommand,
    tokenCommand,
    fleetNetworkCommand,
  ],
  'Add-ons:': [keysCommand, releaseCommand, rolloutCommand, valuesCommand, addonsCommand, monitoringCommand],
  'On a node:': nodeCommands.filter((make) => make !== networkCommand),
  'On this machine:': [devCommand],
};
for (const [heading, commands] of Object.entries(groups)) {
  for (const make of commands) program.addCommand(make().helpGroup(heading));
}
configure(program);
try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
