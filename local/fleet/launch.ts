// Starts Node.js as a node's launcher does, with the flags and variables of the agent's `node-options`.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { programPath } from '../../lib/runtime/programs.ts';

/** For `process.execPath`. */
export interface Launch {
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
}

/** `args` follow the flags. As in the launcher, only a line's first word counts. */
export function launchWith(options: string, args: readonly string[]): Launch {
  const words = options.split('\n').map((line) => /\S+/.exec(line)?.[0] ?? '');
  const variables = words.map((word) => /^([A-Za-z_][^=]*)=(.*)$/.exec(word)).filter((match) => match !== null);
  return {
    args: [...words.filter((word) => word.startsWith('-')), ...args],
    env: { ...process.env, ...Object.fromEntries(variables.map(([, name, value]) => [name, value])) },
  };
}

export function agentOptions(): string {
  return readFileSync(join(dirname(programPath('agent')), 'node-options'), 'utf8');
}

export function agentLaunch(configFile: string): Launch {
  return launchWith(agentOptions(), [programPath('agent'), 'agent', '--config', configFile]);
}
