// The embedded cloud as a process: its arguments, its signals and its exit code.
import { parseArgs } from 'node:util';
import { InputError, messageOf } from '../../lib/runtime/errors.ts';
import { createLogger } from '../../lib/runtime/log.ts';
import { Scope } from '../../lib/runtime/tasks.ts';
import { readUserFile } from '../../lib/runtime/user-file.ts';
import { runCloud } from './cloud.ts';
import { cloudConfigSchema } from './config.ts';
import type { Handlers } from './function-host.ts';
import type { ServeTable } from './table-server.ts';

function configPath(): string {
  const { config } = parseArgs({ options: { config: { type: 'string' } }, strict: false }).values;
  if (typeof config !== 'string') throw new InputError('The embedded cloud needs its settings: pass --config FILE.');
  return config;
}

export async function runCloudProgram(handlers: Handlers, serveTable?: ServeTable): Promise<never> {
  // The SDK's notice about future releases would be noise on stderr: its version is pinned.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const log = createLogger();
  const lifetime = new Scope();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => lifetime.abort());
  // On AWS a stray error ends one instance of one function. Here they all share a process, so it must end none.
  process.on('uncaughtException', (err) => log.error({ err }, 'an error was left unhandled'));
  try {
    await runCloud(await readUserFile(configPath(), cloudConfigSchema), handlers, log, lifetime.signal, serveTable);
  } catch (error) {
    console.error(error instanceof InputError ? messageOf(error) : error);
    process.exit(1);
  }
  // A handler that ignored its signal may still hold a timer or a socket.
  process.exit(0);
}
