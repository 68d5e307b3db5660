// `rockpool upgrade`. It loads its code only when it is asked for.
import { Command, Option } from 'commander';
import type { UpgradeOptions } from './upgrade.ts';

const HELP = `
With no name and no --all it only lists, and changes nothing.

Exit codes:
  0  nothing waits, or all that was asked for is upgraded
  1  it could not do its work, or was cancelled
  3  something waits for approval (when listing)
  4  something cannot be upgraded now, as when the node is offline
  5  a new pod failed

Examples:
  sudo rockpool upgrade                    # what waits, and what it would change
  sudo rockpool upgrade till
  sudo rockpool upgrade --all --yes --json
  rockpool upgrade --dir .rockpool/dev --node node-1      # in a dev fleet`;

export function upgradeCommand(): Command {
  return new Command('upgrade')
    .description('list the upgrades of static pods and DaemonSets that wait for approval on this node, or apply them')
    .argument('[workloads...]', 'which to apply: a name, or as listed, such as daemonset/shop/till')
    .option('--all', 'apply all that wait')
    .option('-y, --yes', 'do not ask first')
    .option('--json', 'print JSON')
    .option('--timeout <duration>', "how long to wait for a DaemonSet's new pod", '10m')
    .addOption(
      new Option('--config <file>', "the agent's configuration")
        .default('/etc/rockpool/agent.yaml')
        .conflicts(['dir', 'node']),
    )
    .option('--dir <folder>', "a dev fleet's folder (default with --node: .rockpool/dev)")
    .option('--node <name>', 'a node of that dev fleet')
    .addHelpText('after', HELP)
    .action(async (names: string[], options: UpgradeOptions) => {
      const { upgrade } = await import('./upgrade.ts');
      process.exitCode = await upgrade(names, options);
    });
}
