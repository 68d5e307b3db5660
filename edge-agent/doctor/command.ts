// `rockpool doctor`. It loads the doctor only when it is asked for.
import { Command, Option } from 'commander';
import type { DoctorOptions } from './doctor.ts';

/** 1 is for a command that could not do its work, and 2 for one that was called wrongly. */
const EXIT_CODES = { yes: 0, no: 3, unknown: 4 } as const;

const HELP = `
It changes nothing. It exits with ${EXIT_CODES.yes} for yes, ${EXIT_CODES.no} for no, and ${EXIT_CODES.unknown} if something could not be checked.

Examples:
  sudo rockpool doctor
  sudo rockpool doctor --bundle support.tar.gz
  rockpool doctor --dir .rockpool/dev --node node-1      # in a dev fleet`;

export function doctorCommand(): Command {
  return new Command('doctor')
    .description('say whether this node would survive a reboot with no uplink, and what to mend')
    .addOption(
      new Option('--config <file>', "the agent's configuration")
        .default('/etc/rockpool/agent.yaml')
        .conflicts(['dir', 'node']),
    )
    .option('--dir <folder>', "a dev fleet's folder (default with --node: .rockpool/dev)")
    .option('--node <name>', 'a node of that dev fleet')
    .option('--json', 'print JSON')
    .option('--bundle [file]', 'also write a support archive, with no secrets in it')
    .addOption(new Option('--note', "print the section of the node's note, for the agent").hideHelp())
    .addHelpText('after', HELP)
    .action(async (options: DoctorOptions) => {
      const { doctor } = await import('./doctor.ts');
      const verdict = await doctor(options);
      if (!options.note) process.exitCode = EXIT_CODES[verdict];
    });
}
