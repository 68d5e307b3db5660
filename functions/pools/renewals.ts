// Relays one report's heartbeats while that report is being answered, so that the answer can say which have arrived.
import type { KubeClient } from '../../lib/kube/client.ts';
import type { Beat } from '../../lib/protocol/beat.ts';
import { forEachLimited, Scope, sleep } from '../../lib/runtime/tasks.ts';
import { relayBeat } from './relay.ts';

/** An API server that does not answer must leave time to record what the report said. */
export const API_SERVER_MS = 5_000;

export class Renewals {
  /** Never rejects. It gives the failure, if there was one. */
  readonly ended: Promise<unknown>;
  readonly #done: string[] = [];

  constructor(beats: readonly Beat[], client: () => Promise<KubeClient>, now: () => number, signal: AbortSignal) {
    const relayAll = async (): Promise<void> => {
      using scope = new Scope(signal, API_SERVER_MS);
      await forEachLimited(beats, 16, async (beat) => {
        if (await relayBeat(await client(), beat, now(), scope.signal)) this.#done.push(beat.node);
      });
    };
    this.ended = relayAll().catch((error: unknown) => error);
  }

  /** The nodes whose Leases have been renewed, once all have been tried or the time is up. */
  async doneWithin(ms: number): Promise<string[]> {
    using waiting = new Scope();
    await Promise.race([this.ended, sleep(ms, waiting.signal)]);
    return this.#done.toSorted();
  }
}
