// Times starts of the agent on a cut link, each beside a start of Node.js alone.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { isDeepStrictEqual, promisify } from 'node:util';
import { KubeClient, requireSuccess } from '../../lib/kube/client.ts';
import { endpointOf } from '../../lib/net/dial.ts';
import { readBody } from '../../lib/net/http.ts';
import { monotonicNow, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { Child } from '../../local/cluster/child.ts';
import { agentLaunch } from '../../local/fleet/launch.ts';
import { nodeLayoutOf } from '../../local/fleet/layout.ts';
import type { Run } from '../benchmark.ts';
import { written } from '../figures.ts';
import { listSchema, type Question, type Subject } from './prepare.ts';

/** In milliseconds from the moment that the process is asked for. */
export interface Round {
  /** Until a Node.js process with an empty program has ended. */
  readonly bare: number;
  readonly listening: number;
  readonly first: number;
  /** Until the list's last byte. It is asked for once the first answer has come. */
  readonly list: number;
}

export interface StartFigures {
  readonly slices: number;
  readonly listBytes: number;
  readonly rounds: readonly Round[];
}

const POLL_MS = 5;
const ROUND_TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 256 * 1024 * 1024;

async function untilListening(agent: Child, server: string, signal: AbortSignal): Promise<void> {
  for (; ; await sleep(POLL_MS, signal)) {
    signal.throwIfAborted();
    if (agent.died) throw await agent.failure();
    const socket = connect(endpointOf(new URL(server)));
    const isOpen = await once(socket, 'connect').then(Boolean, () => false);
    socket.destroy();
    if (isOpen) return;
  }
}

async function askOffline({ connection, userAgent, path }: Question, signal: AbortSignal): Promise<Buffer> {
  using client = KubeClient.connect(connection, userAgent);
  const { headers, body } = await requireSuccess(await client.transport({ method: 'GET', path, signal }));
  if (!headers.warning?.includes('cached')) throw new Error(`the answer to ${path} does not say that it is cached`);
  return await readBody(body, MAX_ANSWER_BYTES);
}

async function measureRound({ fleet, signal }: Run, subject: Subject): Promise<Round & { readonly bytes: number }> {
  using scope = new Scope(signal, ROUND_TIMEOUT_MS);
  const before = monotonicNow();
  await promisify(execFile)(process.execPath, ['--eval', ''], { signal: scope.signal });

  const { agentConfig, agentLog: logPath } = nodeLayoutOf(fleet.dir, subject.node.name);
  const launch = agentLaunch(agentConfig);
  const start = monotonicNow();
  const agent = new Child({ name: 'The agent', command: process.execPath, ...launch, logPath });
  try {
    await untilListening(agent, subject.first.connection.server, scope.signal);
    const listening = monotonicNow() - start;
    await askOffline(subject.first, scope.signal);
    const first = monotonicNow() - start;
    const body = await askOffline(subject.list, scope.signal);
    const list = monotonicNow() - start;
    if (!isDeepStrictEqual(listSchema.parse(JSON.parse(body.toString())).items, subject.slices)) {
      throw new Error('the offline list is not the one that was read online');
    }
    return { bare: start - before, listening, first, list, bytes: body.length };
  } finally {
    await agent.kill();
  }
}

/** Every start follows a SIGKILL, so the store is always recovered and never merely opened. */
export async function measureStarts(run: Run, subject: Subject, count: number): Promise<StartFigures> {
  subject.node.uplink.cut();
  await subject.node.kill();
  const rounds: Round[] = [];
  let listBytes = 0;
  while (rounds.length < count) {
    const { bytes, ...round } = await measureRound(run, subject);
    run.progress(`Start ${rounds.length + 1}: the first answer came after ${written(round.first, 'ms')}`);
    rounds.push(round);
    listBytes = bytes;
  }
  return { slices: subject.slices.length, listBytes, rounds };
}
