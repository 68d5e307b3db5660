// `rockpool dashboard`: the fleet in a browser. All but the command's definition is loaded when it runs.
import { Command, InvalidArgumentError } from 'commander';
import { sleep } from '../lib/runtime/tasks.ts';
import { StopSignals } from '../local/fleet/signals.ts';
import { connect } from './fleet.ts';
import { type FleetOptions, forFleet, seconds } from './options.ts';
import { note, print } from './output.ts';

interface DashboardFlags extends FleetOptions {
  readonly port?: number;
  readonly interval?: number;
}

function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Write a port from 1 to 65535, or 0 for any that is free.');
}

function interval(text: string): number {
  const given = seconds(text);
  if (given >= 1 && given <= 3600) return given;
  throw new InvalidArgumentError('Write a time from 1s to 1h.');
}

async function serve(flags: DashboardFlags): Promise<void> {
  const { startDashboard } = await import('./dashboard/start.ts');
  await using dashboard = await startDashboard({
    name: flags.fleet ?? 'dev fleet',
    connect: () => connect(flags),
    port: flags.port,
    intervalMs: flags.interval && flags.interval * 1000,
  });
  using stop = new StopSignals();
  note('The dashboard is at this link. It holds a secret, and works on this machine until you press Ctrl-C.');
  print(dashboard.link);
  await sleep(Number.POSITIVE_INFINITY, stop.signal);
}

export function dashboardCommand(): Command {
  return forFleet(
    new Command('dashboard'),
    'serve a live, read-only view of the fleet to your browser',
    'dashboard',
    'dashboard --fleet Rockpool --port 8080',
  )
    .option('--port <number>', 'the port on 127.0.0.1 (default: any that is free)', portNumber)
    .option('--interval <time>', 'how often an open page has the status read again (default: 3s)', interval)
    .action(serve);
}
