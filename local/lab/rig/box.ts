// The lightest machine there is: network, mount and pid namespaces. All that runs in it dies with it.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { type Command, run, script } from '../commands.ts';
import { enclosure, REPOSITORY } from '../enclosure.ts';
import type { Verbs } from './talker.ts';

// wireguard-go's sockets share one folder. As pid 1, `sleep` reaps orphans by ignoring SIGCHLD.
const INIT = `mkdir -p /run/wireguard; mount -t tmpfs wireguard /run/wireguard
  mount -t sysfs box /sys; ip link set lo up; echo
  exec env --ignore-signal=CHLD sleep infinity`;

const bundles = new Map<string, Promise<string>>();

export function bundle(source: string): Promise<string> {
  const outfile = join(enclosure.scratch, 'programs', `${basename(source)}.mjs`);
  const js =
    "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";
  const options = { bundle: true, platform: 'node', format: 'esm', target: 'node20', banner: { js } } as const;
  const built = bundles.get(source) ?? build({ ...options, entryPoints: [source], outfile }).then(() => outfile);
  bundles.set(source, built);
  return built;
}

export class Box implements AsyncDisposable {
  #talker: Promise<ChildProcess> | undefined;
  #calls = 0;

  private constructor(
    readonly name: string,
    private readonly holder: ChildProcess,
    /** Of its pid 1, as the enclosure numbers it. */
    readonly pid: number,
  ) {}

  static async create(name: string): Promise<Box> {
    const namespaces = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
    const holder = spawn('unshare', [...namespaces, '/bin/sh', '-ec', INIT], { stdio: ['ignore', 'pipe', 'inherit'] });
    await once(holder.stdout, 'data', { signal: AbortSignal.timeout(60_000) });
    return new Box(name, holder, Number(await readFile(`/proc/${holder.pid}/task/${holder.pid}/children`, 'utf8')));
  }

  /** Lays a cable between two boxes. */
  static async join(a: Box, aLink: string, b: Box, bLink: string): Promise<void> {
    await run(script(`ip link add ${aLink} netns ${a.pid} type veth peer name ${bLink} netns ${b.pid}`));
  }

  run(command: Command, input?: string): Promise<string> {
    return run(['nsenter', ...this.#entry, ...command], input);
  }

  sh(...lines: string[]): Promise<string> {
    return this.run(script(...lines));
  }

  /** Runs a TypeScript program, with a channel for messages. */
  async start(source: string, args: readonly string[], logPath?: string): Promise<ChildProcess> {
    const program = [process.execPath, await bundle(source), ...args];
    const log = logPath ? openSync(logPath, 'a') : 'inherit';
    const child = spawn('nsenter', [...this.#entry, ...program], { stdio: ['ignore', log, log, 'ipc'] });
    if (typeof log === 'number') closeSync(log);
    return child.on('error', () => {});
  }

  /** Makes it answer on TCP and UDP port 8080. */
  serve(): Promise<ChildProcess> {
    this.#talker ??= this.start(join(REPOSITORY, 'local/lab/rig/talker.ts'), [this.name]);
    return this.#talker;
  }

  /** Has it do one of the things in talker.ts. */
  async talk<V extends keyof Verbs>(verb: V, host = ''): Promise<Awaited<ReturnType<Verbs[V]>>> {
    const [talker, id] = [await this.serve(), ++this.#calls];
    return await new Promise<Awaited<ReturnType<Verbs[V]>>>((resolve, reject) => {
      const hear = (answer: { id: number; result: Awaited<ReturnType<Verbs[V]>>; error?: string }): void => {
        if (answer.id !== id) return;
        talker.off('message', hear);
        if (answer.error) reject(new Error(answer.error));
        else resolve(answer.result);
      };
      talker.on('message', hear).send({ id, verb, host });
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.holder.exitCode !== null || this.holder.signalCode !== null) return;
    const ended = once(this.holder, 'exit');
    this.holder.kill('SIGKILL');
    await ended;
  }

  get #entry(): string[] {
    return ['--target', `${this.pid}`, '--net', '--mount', '--pid'];
  }
}
