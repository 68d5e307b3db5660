// Makes `rockpool` on a node the version that the node runs, whichever package the command came from.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';
import { programPath } from '../../lib/runtime/programs.ts';
import { type Layout, layoutUnder } from '../install/layout.ts';
import { JOINED, provenCopy, readChoice } from './choice.ts';
import { digestOfFolder, isIntact } from './copy.ts';

/** The folder of the release that should carry out this command, unless the package in `own` should. */
export async function successorFor(command: string | undefined, own: string, layout: Layout) {
  if (own.startsWith(`${layout.releases}/`)) return undefined;
  const choice = await readChoice(layout.releases).catch(() => undefined);
  if (!choice || provenCopy(choice) === JOINED) return undefined;
  const [folder, before] = [join(layout.releases, provenCopy(choice)), join(layout.releases, choice.fallback)];
  // The launcher starts the one before in place of a damaged release, and `join` takes the node off both.
  if (!(await isIntact(folder))) return command !== 'join' && (await isIntact(before)) ? before : undefined;
  if (command !== 'join') return folder;
  // `join` from another package than last time installs that package, and one whose copy is damaged repairs it.
  return (await isIntact(join(layout.programs, `agent-${await digestOfFolder(own)}`))) ? folder : undefined;
}

/** Returns only if this package is to carry out the command itself. */
export async function handOver(args: readonly string[]): Promise<void> {
  const folder = await successorFor(args[0], dirname(programPath('agent')), layoutUnder('/'));
  if (!folder) return;
  const child = spawn(process.execPath, [join(folder, 'main.js'), ...args], { stdio: 'inherit' });
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  // A terminal sends this to both processes, and a second one would cut the child's undoing short.
  process.on('SIGINT', () => process.stdin.isTTY || child.kill('SIGINT'));
  await once(child, 'exit');
  process.exit(child.exitCode ?? 128 + constants.signals[child.signalCode ?? 'SIGKILL']);
}
