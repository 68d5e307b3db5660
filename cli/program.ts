// The tree of all the commands.
import { Command } from 'commander';
import { nodeCommands } from '../edge-agent/command.ts';
import { networkCommand } from '../edge-agent/network/commands/index.ts';
import { printable } from '../lib/runtime/terminal.ts';
import manifest from '../package.json' with { type: 'json' };
import { addonsCommand } from './addons.ts';
import { clusterCommand } from './cluster.ts';
import { dashboardCommand } from './dashboard.ts';
import { devCommand } from './dev.ts';
import { eventsCommand } from './events.ts';
import { keysCommand } from './keys.ts';
import { monitoringCommand } from './monitoring.ts';
import { fleetNetworkCommand } from './network.ts';
import { nodeCommand } from './node.ts';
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

export function createProgram(): Command {
  const program = new Command('rockpool').description(manifest.description).version(manifest.version);
  const groups = {
    'The fleet:': [
      statusCommand,
      eventsCommand,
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
  return program;
}
