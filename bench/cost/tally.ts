// Counts what the functions do, in the units that AWS bills, by standing between each handler and its ports.
import { z } from 'zod';
import { contentOf } from '../../functions/platform/dynamo-table.ts';
import type { Handler } from '../../functions/platform/invocation.ts';
import type { Platform } from '../../functions/platform/ports.ts';
import type { Item, Partition } from '../../functions/platform/table.ts';
import { type FunctionName, wiring } from '../../functions/wiring.ts';
import { monotonicNow } from '../../lib/runtime/tasks.ts';
import { sum } from '../figures.ts';
import { type Billed, iotMessages, type Row, readUnits, writeUnits } from './units.ts';

/** None of these can be measured here. They are what a call within one region is taken to last, in milliseconds. */
export const ASSUMED_MS = { table: 5, publisher: 25, events: 25, blobs: 30, secrets: 20, compute: 10 };
/** Lambda gives a function a whole processor at this size, and a share of one below it. */
const ONE_PROCESSOR_MB = 1769;

const messageSchema = z.object({ topic: z.string(), payload: z.base64() });

function asStored<T>(partition: Partition<T>, items: readonly Pick<Item<T>, 'key' | 'value'>[]): Row[] {
  return items.map(({ key, value }) => ({ key, value: Object.values(contentOf(partition, value)) }));
}

export class Tally {
  readonly #counts = new Map<Billed, number>();
  /** Invocations that are billed by the wall clock, and up to when they have been. */
  readonly #running = new Set<{ readonly gb: number; at: number }>();

  add(what: Billed, count = 1): void {
    this.#counts.set(what, (this.#counts.get(what) ?? 0) + count);
  }

  /** All since it was last taken. */
  take(): Map<Billed, number> {
    for (const run of this.#running) this.#billUntilNow(run);
    const counts = new Map(this.#counts);
    this.#counts.clear();
    return counts;
  }

  /**
   * The answer to a device is billed for its longest chain of calls, so that a busy machine does not raise the bill.
   * Other work waits on API servers and timers, and is billed for as long as it ran, or for that chain if it is longer.
   */
  watch(name: FunctionName, make: (platform: Platform) => Handler): (platform: Platform) => Handler {
    const { memoryMb } = wiring[name];
    const gb = memoryMb / 1024;
    return (platform) => {
      const chain = { ms: 0 };
      const handler = make(this.#metered(platform, chain));
      return async (event, invocation) => {
        const message = messageSchema.safeParse(event).data;
        const [start, run] = [monotonicNow(), { gb, at: monotonicNow() }];
        chain.ms = 0;
        this.add('Lambda requests');
        if (message) this.#countMessage(Buffer.byteLength(message.payload, 'base64'));
        else this.#running.add(run);
        try {
          return await handler(event, invocation);
        } finally {
          const billedMs = this.#running.delete(run) ? this.#billUntilNow(run) - start : 0;
          const leastMs = chain.ms + ASSUMED_MS.compute * Math.max(1, ONE_PROCESSOR_MB / memoryMb);
          this.add('Lambda GB-seconds', (gb * Math.max(0, leastMs - billedMs)) / 1000);
        }
      };
    };
  }

  #countMessage(bytes: number): void {
    this.add('IoT messages', iotMessages(bytes));
    this.add('IoT rules and actions', 2 * iotMessages(bytes));
  }

  #billUntilNow(run: { readonly gb: number; at: number }): number {
    const now = monotonicNow();
    this.add('Lambda GB-seconds', (run.gb * (now - run.at)) / 1000);
    run.at = now;
    return now;
  }

  #metered(platform: Platform, chain: { ms: number }): Platform {
    const { table, publisher, events, blobs, secrets } = platform;
    const call = async <T>(
      port: keyof typeof ASSUMED_MS,
      what: Billed,
      result: Promise<T>,
      units: (result: T) => number = () => 1,
    ): Promise<T> => {
      // A call follows those that had ended when it began.
      const endsAt = chain.ms + ASSUMED_MS[port];
      this.add(what, units(await result));
      chain.ms = Math.max(chain.ms, endsAt);
      return result;
    };
    const [read, write] = ['DynamoDB read units', 'DynamoDB write units'] as const;
    return {
      ...platform,
      table: {
        get: (partition, key) =>
          call('table', read, table.get(partition, key), (item) => readUnits(asStored(partition, item ? [item] : []))),
        query: (partition, range) =>
          call('table', read, table.query(partition, range), (items) => readUnits(asStored(partition, items))),
        put: (partition, key, value, over) =>
          call('table', write, table.put(partition, key, value, over), () =>
            sum(asStored(partition, [{ key, value }]).map(writeUnits)),
          ),
        delete: (...args) => call('table', write, table.delete(...args)),
      },
      publisher: {
        publish: (topic, payload) =>
          call('publisher', 'IoT messages', publisher.publish(topic, payload), () => iotMessages(payload.length)),
      },
      events: { put: (sent) => call('events', 'EventBridge events', events.put(sent), () => sent.length) },
      blobs: {
        get: (key) => call('blobs', 'S3 reads', blobs.get(key)),
        list: (prefix) => call('blobs', 'S3 writes and lists', blobs.list(prefix)),
        put: (key, content) => call('blobs', 'S3 writes and lists', blobs.put(key, content)),
        presign: (key) => blobs.presign(key),
        delete: (key) => blobs.delete(key),
      },
      secrets: {
        get: (name) => call('secrets', 'Secrets Manager calls', secrets.get(name)),
        put: (name, value) => call('secrets', 'Secrets Manager calls', secrets.put(name, value)),
        delete: (name) => call('secrets', 'Secrets Manager calls', secrets.delete(name)),
      },
    };
  }
}
