// Starts functions as the wiring table's topic, event and schedule triggers say, with the events that AWS would send.
import { randomUUID } from 'node:crypto';
import { type BusEvent, isDomainEvent, sourceOf } from '../../functions/events.ts';
import type { TopicEvent } from '../../functions/platform/invocation.ts';
import type { EventBus } from '../../functions/platform/ports.ts';
import { FUNCTION_NAMES, type FunctionName, type FunctionSpec, type Trigger, wiring } from '../../functions/wiring.ts';
import { parseUplinkTopic, uplinkTopic } from '../../lib/protocol/topics.ts';
import { sleep } from '../../lib/runtime/tasks.ts';
import type { EventLog } from './event-log.ts';
import type { FaultyCarrier } from './faults.ts';

export type StartFunction = (name: FunctionName, event: unknown) => void;

export const TRIGGERS: readonly (Trigger & { readonly name: FunctionName })[] = FUNCTION_NAMES.flatMap((name) => {
  const { triggers }: FunctionSpec = wiring[name];
  return triggers.map((trigger) => ({ ...trigger, name }));
});

function eventBridgeEvent(source: string, type: string, detail: object, time = new Date().toISOString()): object {
  return { version: '0', id: randomUUID(), source, 'detail-type': type, time, detail };
}

export function routeMessage(event: TopicEvent, start: StartFunction): void {
  const sender = parseUplinkTopic(event.topic);
  for (const trigger of TRIGGERS) {
    if (sender && trigger.kind === 'topic' && event.topic === uplinkTopic(sender, trigger.channel)) {
      start(trigger.name, event);
    }
  }
}

/** Fires each schedule now, and then at its rate until the signal aborts. */
export async function runSchedules(minuteMs: number, start: StartFunction, signal: AbortSignal): Promise<void> {
  const schedules = TRIGGERS.filter((trigger) => trigger.kind === 'schedule');
  for (let minute = 0; !signal.aborted; minute++) {
    for (const { name, everyMinutes } of schedules) {
      if (minute % everyMinutes === 0) start(name, eventBridgeEvent('aws.events', 'Scheduled Event', {}));
    }
    await sleep(minuteMs, signal);
  }
}

export interface BusOptions {
  readonly eventLog: EventLog;
  readonly carrier: Pick<FaultyCarrier, 'carry'>;
  readonly start: StartFunction;
  /** Another bus, which must accept each event first. */
  readonly mirror?: EventBus;
}

/** In place of EventBridge. */
export class LocalBus implements EventBus {
  constructor(private readonly options: BusOptions) {}

  async put(events: readonly BusEvent[]): Promise<void> {
    const { eventLog, carrier, start, mirror } = this.options;
    await mirror?.put(events);
    const now = Date.now();
    for (const { at = now, ...event } of events) {
      const time = new Date(at).toISOString();
      if (isDomainEvent(event)) eventLog.append({ time, ...event });
      const json = JSON.stringify(eventBridgeEvent(sourceOf(event.type), event.type, event.detail, time));
      for (const trigger of TRIGGERS) {
        if (trigger.kind !== 'event' || !trigger.types.includes(event.type)) continue;
        carrier.carry(() => start(trigger.name, JSON.parse(json)));
      }
    }
  }
}
