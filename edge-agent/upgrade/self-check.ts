// `rockpool self-check`, by which the running agent asks a new release whether it would start on this node, before
// anything changes. One version asks and another answers, so the command and its answer may only grow.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { z } from 'zod';
import { parseJson } from '../../lib/protocol/envelope.ts';
import { readConfig } from '../host/config.ts';
import { agentVersion } from './version.ts';

/** The store's format that a version leaves behind, and the newest that it can open. */
const STORE = { writes: 1, reads: 1 };
const TIMEOUT_MS = 120_000;

const answerSchema = z.object({ version: z.string(), store: z.object({ writes: z.int(), reads: z.int() }) });
type Answer = z.infer<typeof answerSchema>;

export async function answerSelfCheck(configFile: string): Promise<Answer> {
  await readConfig(configFile);
  return { version: agentVersion(), store: STORE };
}

function faultIn(output: string, version: string): string | undefined {
  let answer: Answer;
  try {
    answer = parseJson(Buffer.from(output), answerSchema);
  } catch {
    return 'it does not answer "self-check" as an agent does';
  }
  if (answer.version !== version) return `it says that it is version ${answer.version}`;
  const { writes, reads } = answer.store;
  if (reads < STORE.writes) return `it cannot open this node's store, which has format ${STORE.writes}`;
  if (writes > STORE.reads) return `it would give the store format ${writes}, and there would be no way back`;
  return undefined;
}

/** Gives what is wrong with the release. Throws if it could not be asked, which says nothing about it. */
export function runSelfCheck(
  folder: string,
  version: string,
  configFile: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const args = [join(folder, 'main.js'), 'self-check', '--config', configFile];
  // It must not speak to systemd in the agent's name.
  const { NOTIFY_SOCKET: _, ...env } = process.env;
  return new Promise((resolve, reject) => {
    execFile(
      process.execPath,
      args,
      { env, signal, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' },
      (error, stdout, stderr) => {
        if (!error) return resolve(faultIn(stdout, version));
        if (typeof error.code === 'string' || signal.aborted) return reject(error);
        if (error.killed) return resolve(`it does not start within ${TIMEOUT_MS / 1000} s`);
        if (error.signal === 'SIGKILL') return reject(new Error('the release was killed while it was checked'));
        const complaint =
          /^\w*error\b.*/im.exec(stderr)?.[0] ?? `it ends with ${error.signal ?? `status ${error.code}`}`;
        resolve(`it does not start: ${complaint}`);
      },
    );
  });
}
