// EventBridge: the template's rules, with their patterns and schedules.
import { randomUUID } from 'node:crypto';
import type { Deployment, Json, Resource } from '../deployment.ts';
import type { Lambda } from './lambda.ts';
import { type AwsRequest, jsonError, jsonReply, type Operation, readTarget, type Service } from './service.ts';

/** Lists of exact values are the only patterns known here. */
function matches(pattern: Json, value: Json): boolean {
  if (Array.isArray(pattern)) return pattern.includes(value);
  return Object.entries(pattern).every(([field, inner]) => matches(inner, value?.[field]));
}

export class EventBridge implements Service {
  readonly refuse = jsonError;
  /** All that the fleet's bus has taken. */
  readonly events: Json[] = [];
  /** Whether an entry fails, in a call that succeeds. */
  fails: (entry: Json) => boolean = () => false;

  constructor(
    private readonly stack: Deployment,
    private readonly lambda: Lambda,
  ) {}

  read(request: AwsRequest): Operation {
    const { operation, input } = readTarget(request);
    const resource = this.stack.arn('events', `event-bus/${input.Entries[0].EventBusName ?? 'default'}`);
    const take = (entry: Json): object => {
      if (this.fails(entry)) return { ErrorCode: 'InternalFailure', ErrorMessage: 'Try again.' };
      const event = this.#eventOf(entry.Source, entry.DetailType, JSON.parse(entry.Detail), entry.Time);
      this.events.push(event);
      const isFor = (rule: Json): boolean =>
        rule.EventBusName === entry.EventBusName && matches(rule.EventPattern, event);
      for (const rule of this.stack.all('AWS::Events::Rule', isFor)) void this.#deliver(rule, event, request.lineage);
      return { EventId: event.id };
    };
    return {
      needs: [{ action: `events:${operation}`, resource }],
      run: () =>
        input.Entries.length > 10
          ? jsonError('ValidationException', 'A call has at most 10 entries.')
          : jsonReply({ Entries: input.Entries.map(take) }),
    };
  }

  /** Fires every schedule once, and waits for the functions that they start. */
  async fireSchedules(): Promise<void> {
    const rules = this.stack.all('AWS::Events::Rule', (rule) => rule.ScheduleExpression && rule.State === 'ENABLED');
    await Promise.all(rules.map((rule) => this.#deliver(rule, this.#eventOf('aws.events', 'Scheduled Event', {}))));
  }

  #eventOf(source: string, type: string, detail: object, seconds = Date.now() / 1000): Json {
    const { account, region } = this.stack.place;
    const time = new Date(seconds * 1000).toISOString().replace(/\.\d+/, '');
    return {
      version: '0',
      id: randomUUID(),
      'detail-type': type,
      source,
      account,
      time,
      region,
      resources: [],
      detail,
    };
  }

  async #deliver({ arn, properties }: Resource, event: Json, lineage: readonly string[] = []): Promise<void> {
    const source = { principal: 'events.amazonaws.com', arn, lineage };
    await Promise.all(properties.Targets.map(({ Arn }: Json) => this.lambda.send(Arn, event, source)));
  }
}
