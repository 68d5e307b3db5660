// The process behind the tunnel's link, on a kernel that has no WireGuard.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, readFile, readlink } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { codeOf } from '../../../lib/runtime/errors.ts';
import { monotonicNow } from '../../../lib/runtime/tasks.ts';
import { TUNNEL_LINK } from '../names.ts';
import { ENVIRONMENT, MissingProgram } from './command.ts';
import { spreadReceiving } from './links.ts';

const PROGRAM = 'wireguard-go';
const START_MS = 20_000;
const END_MS = 1000;
const LOOK_MS = 50;

/** Only those for our link: another network namespace may have one of the same name. */
async function findProcesses(proc: string): Promise<number[]> {
  const own = await readlink(`${proc}/self/ns/net`);
  const isOurs = async (pid: string): Promise<boolean> =>
    (await readFile(`${proc}/${pid}/cmdline`, 'utf8')) === `${PROGRAM}\0${TUNNEL_LINK}\0` &&
    (await readlink(`${proc}/${pid}/ns/net`)) === own;
  const found: number[] = [];
  for (const name of await readdir(proc)) {
    if (/^\d+$/.test(name) && (await isOurs(name).catch(() => false))) found.push(Number(name));
  }
  return found;
}

/** For a moment at most. A process loses its command line before it lets go of its sockets, so that is no sign. */
async function awaitEnd(proc: string, pids: readonly number[]): Promise<void> {
  const until = monotonicNow() + END_MS;
  while (pids.some((pid) => existsSync(`${proc}/${pid}`)) && monotonicNow() < until) await setTimeout(LOOK_MS);
}

/** For when the link has gone. It then ends by itself, unless it has hung, and keeps its port and its socket. */
export async function endWireguardGo(proc = '/proc'): Promise<void> {
  const found = await findProcesses(proc);
  if (found.length === 0) return;
  await awaitEnd(proc, found);
  for (const pid of await findProcesses(proc)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw error;
    }
  }
  await awaitEnd(proc, found);
}

/** It forks, and in a session of its own it outlives the agent. */
export async function startWireguardGo(): Promise<void> {
  await endWireguardGo();
  const options = { env: ENVIRONMENT, detached: true, cwd: '/', timeout: START_MS, stdio: 'ignore' } as const;
  const [status] = await once(spawn(PROGRAM, [TUNNEL_LINK], options), 'exit').catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? new MissingProgram(PROGRAM) : error;
  });
  if (status === 0) return spreadReceiving(TUNNEL_LINK);
  throw new Error('The kernel has no WireGuard, and wireguard-go failed. It needs /dev/net/tun and /run/wireguard.');
}
