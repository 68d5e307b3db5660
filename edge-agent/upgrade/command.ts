// What `rockpool` on a node does for upgrades, outside the agent. Nothing is loaded until it is asked for.
import { Command } from 'commander';

export function selfCheckCommand(): Command {
  return new Command('self-check')
    .description('say whether this version could run on this node')
    .requiredOption('--config <file>', "the agent's configuration")
    .action(async ({ config }: { config: string }) => {
      // The agent is loaded only to show that it can be.
      const [{ answerSelfCheck }] = await Promise.all([import('./self-check.ts'), import('../agent.ts')]);
      console.log(JSON.stringify(await answerSelfCheck(config)));
    });
}

/** Returns only if this package is to carry out the command itself. */
export async function followRunningVersion(args: readonly string[]): Promise<void> {
  if (args[0] !== 'agent' && args[0] !== 'self-check') await (await import('./follow.ts')).handOver(args);
}
