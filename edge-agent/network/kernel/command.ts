// Runs one of the host's network programs, with no shell.
import { execFile } from 'node:child_process';
import { z } from 'zod';
import { codeOf, InputError } from '../../../lib/runtime/errors.ts';

const TIMEOUT_MS = 20_000;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;
const PACKAGES: Readonly<Record<string, string>> = {
  ip: 'iproute2',
  bridge: 'iproute2',
  nft: 'nftables',
  wg: 'wireguard-tools',
};

/** Errors are recognised by their English text. */
export const ENVIRONMENT = { PATH: `${process.env.PATH ?? '/usr/bin:/bin'}:/usr/sbin:/sbin`, LC_ALL: 'C' };

export class MissingProgram extends InputError {
  constructor(program: string) {
    super(
      `The network needs the program "${program}". Install the package ${PACKAGES[program] ?? program.replace(/^iptables.*/, 'iptables')}.`,
    );
  }
}

/** The program was ended for taking too long. */
export class NoAnswer extends Error {}

export interface CommandOptions {
  readonly input?: string;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
}

/** Gives what it printed. A failure quotes its complaint, and never its output, which may hold a key. */
export function command(program: string, args: readonly string[], options: CommandOptions = {}): Promise<string> {
  const { input = '', signal, timeoutMs: timeout = TIMEOUT_MS } = options;
  const limits = { timeout, killSignal: 'SIGKILL', maxBuffer: MAX_OUTPUT_BYTES } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { env: ENVIRONMENT, signal, ...limits }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (codeOf(error) === 'ENOENT') return reject(new MissingProgram(program));
      const complaint = stderr.trim().split('\n').slice(0, 4).join('; ') || (error.killed ? 'no answer' : error.code);
      reject(new (error.killed ? NoAnswer : Error)(`${[program, ...args.slice(0, 4)].join(' ')}: ${complaint}`));
    });
    // A program may end without reading its input.
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** For a program that the host may well do without. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof MissingProgram) return undefined;
  throw error;
}

/** What `ip` or `bridge` lists. Entries of another shape are not ours, and are left out. */
export async function list<T>(
  program: 'ip' | 'bridge',
  args: readonly string[],
  entry: z.ZodType<T>,
  signal?: AbortSignal,
): Promise<T[]> {
  const output = await command(program, ['-json', ...args], { signal });
  return z
    .array(z.unknown())
    .parse(JSON.parse(output.trim() || '[]'))
    .flatMap((each) => entry.safeParse(each).data ?? []);
}

/** Tries every line, whether or not an earlier one fails. It takes no signal: a change is not left half made. */
export async function batch(program: 'ip' | 'bridge', lines: readonly string[]): Promise<void> {
  if (lines.length > 0) await command(program, ['-force', '-batch', '-'], { input: `${lines.join('\n')}\n` });
}
