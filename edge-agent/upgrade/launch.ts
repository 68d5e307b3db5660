// How this process was started, as the launcher tells it. An agent that was started otherwise cannot upgrade itself.
import { dirname } from 'node:path';
import { programPath } from '../../lib/runtime/programs.ts';
import { CONFIG_VARIABLE, JOINED_VARIABLE, RELEASES_VARIABLE } from './choice.ts';

export interface Launch {
  readonly releases: string;
  readonly joined: string;
  /** The folder of the copy that is running. */
  readonly own: string;
  readonly configFile: string;
  /** Ends this process in good order, so that the launcher runs again. */
  restart(): void;
}

/** Like the unit's `TimeoutStopSec`, which does not apply to a service that ends by itself. */
const LONGEST_STOP_MS = 10_000;

function restart(): void {
  setTimeout(() => process.exit(0), LONGEST_STOP_MS).unref();
  process.kill(process.pid, 'SIGTERM');
}

export function launchIn(env: NodeJS.ProcessEnv): Launch | undefined {
  const [releases, joined, configFile] = [RELEASES_VARIABLE, JOINED_VARIABLE, CONFIG_VARIABLE].map((name) => env[name]);
  if (!releases || !joined || !configFile) return undefined;
  return { releases, joined, configFile, own: dirname(programPath('agent')), restart };
}
