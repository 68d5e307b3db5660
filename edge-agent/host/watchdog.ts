// Tells systemd that the agent serves, for as long as that is true. Each report follows a real request to kubelet's
// port, so an agent that hangs, or that no longer answers there, is killed and started again.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { KubeClient, type KubeConnection } from '../../lib/kube/client.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { monotonicNow, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { STATUS_PATH } from '../proxy/server.ts';

/** What systemd tells a service of type "notify". */
export interface Supervisor {
  /** How long it waits for a report. Undefined if it only wants to know when the agent is ready. */
  readonly watchdogMs: number | undefined;
}

const REPORTS_PER_WAIT = 4;
const UNWATCHED_INTERVAL_MS = 30_000;
/** Then it connects anew, as a restarted kubelet would. A handshake for each report was most of an idle agent's work. */
const CONNECTION_MS = 60_000;

const statusSchema = z.object({ problem: z.string().optional() });

export function supervisorIn({ NOTIFY_SOCKET, WATCHDOG_USEC }: NodeJS.ProcessEnv): Supervisor | undefined {
  return NOTIFY_SOCKET ? { watchdogMs: Number(WATCHDOG_USEC) / 1000 || undefined } : undefined;
}

export class Watchdog {
  readonly #intervalMs: number;

  constructor(
    { watchdogMs }: Supervisor,
    private readonly asKubelet: KubeConnection,
    private readonly log: Logger,
  ) {
    this.#intervalMs = watchdogMs ? watchdogMs / REPORTS_PER_WAIT : UNWATCHED_INTERVAL_MS;
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#reportOverOneConnection(signal).catch(async (error: unknown) => {
        if (!signal.aborted) this.log.warn({ reason: messageOf(error) }, 'could not tell systemd that the agent works');
        await sleep(this.#intervalMs, signal);
      });
    }
  }

  async #reportOverOneConnection(signal: AbortSignal): Promise<void> {
    using client = KubeClient.connect(this.asKubelet, 'rockpool-watchdog', undefined, CONNECTION_MS);
    const until = monotonicNow() + CONNECTION_MS;
    while (!signal.aborted && monotonicNow() < until) {
      await this.#report(client, signal);
      await sleep(this.#intervalMs, signal);
    }
  }

  async #report(client: KubeClient, signal: AbortSignal): Promise<void> {
    using scope = new Scope(signal, 2 * this.#intervalMs);
    const { problem } = await client.get(STATUS_PATH, statusSchema, { signal: scope.signal });
    const status = problem ? `Serving kubelet, but outside its pool. ${problem.replace(/\s+/g, ' ')}` : 'Serving';
    // Node.js has no Unix datagram sockets. READY is repeated because systemd before 246 can lose a child's message.
    await promisify(execFile)('systemd-notify', ['READY=1', 'WATCHDOG=1', `STATUS=${status}`], {
      signal: scope.signal,
    });
  }
}
