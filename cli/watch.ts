// Repeats a read of the fleet until interrupted, through outages of its API and of the operator's own link.
import { type OperatorClient, OperatorError } from '../lib/operator/client.ts';
import { codeOf, messageOf } from '../lib/runtime/errors.ts';
import { Backoff, Scope, sleep } from '../lib/runtime/tasks.ts';

const INTERVAL_MS = 2000;
const LONGEST_PAUSE_MS = 15_000;

export interface Watcher {
  /** Called again after each failure, since credentials expire and a dev fleet may come back with new ones. */
  connect(): Promise<OperatorClient>;
  read(operator: OperatorClient): Promise<void>;
  failed(message: string): void;
}

/** What has never worked is a mistake to correct, so a failure of the first read ends the watch. */
export async function watch(watcher: Watcher, signal: AbortSignal, intervalMs = INTERVAL_MS): Promise<void> {
  const backoff = new Backoff(intervalMs, LONGEST_PAUSE_MS);
  let hasWorked = false;
  const follow = async (): Promise<void> => {
    using operator = await watcher.connect();
    while (!signal.aborted) {
      await watcher.read(operator);
      hasWorked = true;
      backoff.reset();
      await sleep(intervalMs, signal);
    }
  };
  while (!signal.aborted) {
    await follow().catch(async (error: unknown) => {
      const isGone = error instanceof OperatorError && error.status === 404;
      if (!hasWorked || isGone) throw error;
      watcher.failed(messageOf(error));
      await backoff.wait(signal);
    });
  }
}

/** Aborts once nobody reads standard output any more, as after `| head`. A watch changes nothing, so Ctrl-C just ends it. */
export function whileRead(): Scope {
  const scope = new Scope();
  process.stdout.on('error', (error) => codeOf(error) === 'EPIPE' && scope.abort());
  return scope;
}

/** Says when an outage begins, changes and ends, and not at every attempt. */
export class OutageNotes {
  #said?: string;

  constructor(private readonly say: (text: string) => void) {}

  failed(message: string): void {
    if (message !== this.#said) this.say(`${message} Trying again.`);
    this.#said = message;
  }

  worked(): void {
    if (this.#said) this.say('The fleet answers again.');
    this.#said = undefined;
  }
}
