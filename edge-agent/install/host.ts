// The machine that `join` and `reset` work on. Apart from files and connections, all that they do goes through this.
import { execFile } from 'node:child_process';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import { codeOf, InputError } from '../../lib/runtime/errors.ts';
import { programPath } from '../../lib/runtime/programs.ts';
import { askYesOrNo } from '../../lib/runtime/terminal.ts';
import { type Layout, layoutUnder } from './layout.ts';

export type Command = readonly [program: string, ...args: string[]];

export interface RunOptions {
  readonly env?: Readonly<Record<string, string>>;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

export interface Host {
  readonly layout: Layout;
  readonly name: string;
  readonly isRoot: boolean;
  readonly node: { readonly path: string; readonly version: string };
  /** The folder of the agent's bundle that came with this command. */
  readonly bundle: string;
  /** How long the agent and kubelet get to show that they work. */
  readonly patienceMs: number;
  /** Gives what the command printed. A failure is an `InputError` that quotes its complaint. */
  run(command: Command, options?: RunOptions): Promise<string>;
  /** Tells the person. */
  say(line: string): void;
  /** Whether the person agrees. With no terminal there is nobody to ask, and the answer is yes. */
  ask(question: string): Promise<boolean>;
}

/** Longer than systemd gives a service to start or to stop. */
const TIMEOUT_MS = 120_000;
const COMPLAINT_LINES = 8;
/** cloud-init, cron and sudo may each leave these out. */
const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

export function runCommand(
  command: Command,
  { env, timeoutMs = TIMEOUT_MS, signal }: RunOptions = {},
): Promise<string> {
  const [program, ...args] = command;
  const { ROCKPOOL_TOKEN: _, PATH, ...inherited } = process.env;
  const path = [PATH, SYSTEM_PATH].filter(Boolean).join(':');
  const options = { env: { ...inherited, PATH: path, ...env }, timeout: timeoutMs, signal };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (signal?.aborted) return reject(signal.reason);
      if (codeOf(error) === 'ENOENT') return reject(new InputError(`${program} is not installed`));
      const how = error.killed ? `took more than ${timeoutMs / 1000} s` : 'failed';
      const complaint = stderr.trim().split('\n').slice(-COMPLAINT_LINES).join('\n');
      reject(new InputError(`"${command.join(' ')}" ${how}${complaint && `: ${complaint}`}`));
    });
    child.stdin?.end();
  });
}

async function ask(question: string): Promise<boolean> {
  return !process.stdin.isTTY || askYesOrNo(question);
}

export function thisHost(): Host {
  // A closed terminal or pipe must not stop a change half-way.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  return {
    layout: layoutUnder('/'),
    name: hostname(),
    isRoot: process.getuid?.() === 0,
    node: { path: process.execPath, version: process.versions.node },
    bundle: dirname(programPath('agent')),
    patienceMs: 120_000,
    run: runCommand,
    ask,
    say: (line) => void process.stdout.write(`${line.replace(/(?!\n)\p{Cc}/gu, '?')}\n`),
  };
}
