// Events on an EventBridge bus.
import { type EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import { batchesOf } from '../../../lib/runtime/lists.ts';
import { Backoff, forEachLimited } from '../../../lib/runtime/tasks.ts';
import { type BusEvent, sourceOf } from '../../events.ts';
import type { EventBus } from '../ports.ts';

const ENTRIES_PER_CALL = 10;
const CALLS_AT_ONCE = 4;
const MAX_ATTEMPTS = 5;

export class EventBridgeBus implements EventBus {
  constructor(
    private readonly client: EventBridgeClient,
    private readonly busName: string,
  ) {}

  put(events: readonly BusEvent[]): Promise<void> {
    const entries = events.map(({ type, detail, at }) => ({
      EventBusName: this.busName,
      Source: sourceOf(type),
      DetailType: type,
      Time: at === undefined ? undefined : new Date(at),
      Detail: JSON.stringify(detail),
    }));
    return forEachLimited(batchesOf(entries, ENTRIES_PER_CALL), CALLS_AT_ONCE, (batch) => this.#putBatch(batch));
  }

  /** EventBridge answers 200 even when entries fail, so the SDK does not try those again. */
  async #putBatch(batch: PutEventsRequestEntry[]): Promise<void> {
    const backoff = new Backoff(50, 1000);
    let pending = batch;
    for (let attempt = 1; ; attempt++) {
      const { Entries: results = [] } = await this.client.send(new PutEventsCommand({ Entries: pending }));
      pending = pending.filter((_, index) => !results[index]?.EventId);
      if (pending.length === 0) return;
      if (attempt === MAX_ATTEMPTS) {
        const { ErrorCode, ErrorMessage } = results.find(({ EventId }) => !EventId) ?? {};
        throw new Error(`EventBridge refused ${pending.length} events ${attempt} times: ${ErrorCode}: ${ErrorMessage}`);
      }
      await backoff.wait();
    }
  }
}
