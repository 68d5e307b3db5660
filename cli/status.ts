// `rockpool status`: the fleet, a cluster, a pool or a node, with its problems first.
import { Command, Option } from 'commander';
import type { Severity } from '../lib/operator/status/problems.ts';
import { forFleet, JSON_OPTION } from './options.ts';
import { type PlaceOptions, withPlace } from './place.ts';

export interface StatusOptions extends PlaceOptions {
  readonly all?: boolean;
  readonly json?: boolean;
  readonly watch?: boolean;
  readonly check?: Severity;
}

export function statusCommand(): Command {
  const check = new Option('--check [severity]', 'exit with 3 if there is a problem that is this bad, or worse')
    .choices(['critical', 'warning', 'info'])
    .preset('warning')
    .conflicts('watch');
  const command = forFleet(
    new Command('status'),
    'show what is wrong, and the state of the fleet, a cluster, a pool or a node',
    'status --fleet Rockpool',
    'status shops/shop-17 --watch',
    'status till-3 --json',
    'status --check critical',
  );
  return withPlace(command)
    .option('--all', 'list every problem, cluster, pool and node, however many there are')
    .option('-w, --watch', 'keep it up to date until interrupted')
    .addOption(check)
    .option(...JSON_OPTION)
    .addHelpText(
      'after',
      '\nIt exits with 0 whatever it shows, unless given --check, and with 1 if it cannot read the fleet.',
    )
    .action(async (place: string | undefined, options: StatusOptions) => {
      await (await import('./status/show.ts')).showStatus(place, options);
    });
}
