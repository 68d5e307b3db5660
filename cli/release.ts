// `rockpool release`: sets of add-ons and the nodes' agent, from their source to the fleet.
import { Command, Option } from 'commander';
import { keyOption } from './keys.ts';
import { JSON_OPTION, nonEmpty } from './options.ts';
import { addPublishCommands } from './publish.ts';
import type { CheckOptions } from './release/build.ts';
import type { AgentBuildOptions } from './release/build-agent.ts';

const SOURCE_ARGUMENT = ['<folder>', 'holds release.yaml and addons/', nonEmpty] as const;
const PREVIOUS_OPTION = [
  '--previous <bundle>',
  'an earlier release, whose add-ons and parameters a patch release must keep; may be repeated',
  (path: string, earlier: readonly string[] = []): string[] => [...earlier, nonEmpty(path)],
] as const;

async function build(
  dir: string | undefined,
  options: AgentBuildOptions & { agent?: boolean },
  command: Command,
): Promise<void> {
  if (options.agent) return (await import('./release/build-agent.ts')).buildAgent(dir, options);
  if (options.agentVersion || options.quick) command.error('error: --agent-version and --quick need --agent');
  if (dir === undefined) command.error("error: missing required argument 'folder'");
  return (await import('./release/build.ts')).buildRelease(dir, options);
}

export function releaseCommand(): Command {
  const release = new Command('release').description('build and publish releases of add-ons, and of the agent');
  release
    .command('build')
    .description('turn a source folder into one signed bundle, or the agent into a signed release')
    .argument(
      '[folder]',
      "holds release.yaml and addons/; with --agent, a built agent (default: this Rockpool's)",
      nonEmpty,
    )
    .addOption(keyOption())
    .option('-o, --output <path>', 'the file, or a folder for it. Bundles there count as --previous', nonEmpty, '.')
    .option(...PREVIOUS_OPTION)
    .addOption(new Option('--agent', "build a release of the nodes' agent").conflicts('previous'))
    .option('--agent-version <version>', "the agent's version, in place of the one in its package.json", nonEmpty)
    .option('--quick', 'compress the agent less, for a trial')
    .option(...JSON_OPTION)
    .addHelpText(
      'after',
      '\nExamples:\n  rockpool release build examples/release --output bundles/\n  rockpool release build --agent --output bundles/',
    )
    .action(build);
  release
    .command('check')
    .description('find the mistakes in a source folder, with no key')
    .argument(...SOURCE_ARGUMENT)
    .option(...PREVIOUS_OPTION)
    .addHelpText('after', '\nExample:\n  rockpool release check examples/release')
    .action(async (dir: string, options: CheckOptions) =>
      (await import('./release/build.ts')).checkRelease(dir, options),
    );
  addPublishCommands(release);
  return release;
}
