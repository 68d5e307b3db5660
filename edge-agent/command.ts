// The commands of a node. Each loads its code only when it is asked for, so the running agent pays nothing for `join`.
import { Command, Option } from 'commander';
import { InputError } from '../lib/runtime/errors.ts';
import { doctorCommand } from './doctor/command.ts';
import type { JoinOptions } from './install/join.ts';
import type { ResetOptions } from './install/reset.ts';
import type { TokenSources } from './install/token.ts';
import { networkCommand } from './network/commands/index.ts';
import { upgradeCommand } from './workloads/command.ts';

/** A second signal of the same kind ends the process at once. */
function abortedBy(...signals: NodeJS.Signals[]): AbortSignal {
  const stopping = new AbortController();
  for (const signal of signals) process.once(signal, () => stopping.abort(new InputError(`Stopped by ${signal}.`)));
  return stopping.signal;
}

function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function agentCommand(): Command {
  return new Command('agent')
    .description("run this node's agent until it is sent SIGTERM or SIGINT")
    .option('--config <file>', "the agent's configuration", '/etc/rockpool/agent.yaml')
    .addHelpText('after', '\nExample:\n  rockpool agent --config /etc/rockpool/agent.yaml')
    .action(async ({ config }: { config: string }) => {
      const signal = abortedBy('SIGTERM', 'SIGINT');
      (await import('./engine.ts')).prepareEngine();
      const [{ runAgent }, { readConfig }, { supervisorIn }] = await Promise.all([
        import('./agent.ts'),
        import('./host/config.ts'),
        import('./host/watchdog.ts'),
      ]);
      await runAgent(await readConfig(config), signal, supervisorIn(process.env), config);
    });
}

const JOIN_EXAMPLES = `
Examples:
  sudo rockpool join --cloud https://abc123.execute-api.eu-west-1.amazonaws.com --token-file token.txt
  sudo rockpool join --release-key release.key.pub
  sudo rockpool join --set logLevel=debug      # later, to change a setting`;

function joinCommand(): Command {
  return new Command('join')
    .description('enrol this node, install the agent as a service, and point kubelet at it')
    .argument('[kubeadm-flags...]', 'after "--": more flags for "kubeadm join", on a node that is in no cluster yet')
    .option('--cloud <url>', "where to enrol: the stack's ApiUrl")
    .option('--cloud-ca <file>', "the authority of the cloud's certificate, if that is not a public one")
    .option('--token-file <file>', 'read the join token from a file, or from standard input with "-"')
    .addOption(new Option('--token <token>', 'the join token, which other users can see here').env('ROCKPOOL_TOKEN'))
    .option('--node-name <name>', 'the name for a node that is in no cluster yet (default: the host name)')
    .addOption(new Option('--proxy <url>', 'an HTTP proxy for all that leaves the site').env('ROCKPOOL_PROXY'))
    .addOption(
      new Option('--mqtt-port <port>', "the broker's port (default: whichever works)").choices(['auto', '8883', '443']),
    )
    .option('--release-key <file>', 'let the agent upgrade itself to what this public key signs; repeatable', repeated)
    .option('--set <setting=value>', "one of the agent's settings, such as lan.port=10300; repeatable", repeated)
    .option('--unset <setting>', 'remove a setting, such as proxy; repeatable', repeated)
    .option('--dry-run', 'run the checks and show the plan, and change nothing')
    .addHelpText('after', JOIN_EXAMPLES)
    .action(async (kubeadmFlags: string[], options: Omit<JoinOptions, 'token'> & TokenSources) => {
      const [{ join }, { thisHost }, { readToken }] = await Promise.all([
        import('./install/join.ts'),
        import('./install/host.ts'),
        import('./install/token.ts'),
      ]);
      const token = await readToken(options, process.stdin);
      await join(thisHost(), { ...options, token, kubeadmFlags }, abortedBy('SIGTERM', 'SIGINT', 'SIGHUP'));
    });
}

function resetCommand(): Command {
  return new Command('reset')
    .description('undo "join": point kubelet at the API server, withdraw the enrolment, and remove the agent')
    .option('--force', 'go on even if the API server is out of reach')
    .option('-y, --yes', 'do not ask first')
    .option('--dry-run', 'show the plan, and change nothing')
    .addHelpText('after', '\nExample:\n  sudo rockpool reset --yes')
    .action(async (options: ResetOptions) => {
      const [{ reset }, { thisHost }] = await Promise.all([import('./install/reset.ts'), import('./install/host.ts')]);
      await reset(thisHost(), options);
    });
}

export const nodeCommands: readonly (() => Command)[] = [
  joinCommand,
  agentCommand,
  doctorCommand,
  upgradeCommand,
  resetCommand,
  networkCommand,
];
