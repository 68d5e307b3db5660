// What a function tells CloudWatch beside its own log lines: metrics, embedded in the log, and the request's id.
import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import { InputError } from '../../../lib/runtime/errors.ts';
import { createLogger, type Logger } from '../../../lib/runtime/log.ts';
import { isDomainEvent } from '../../events.ts';
import { type Handler, receiptTimeOf } from '../invocation.ts';
import type { Ports } from '../ports.ts';
import { METRIC_NAMESPACE, type MetricName } from './settings.ts';

/** Each metric is billed, so all have the one dimension `service`, which is the fleet's name. */
export class Telemetry {
  readonly log: Logger;
  readonly #metrics: Metrics;
  /** An instance takes one invocation at a time. */
  #requestId: string | undefined;

  constructor(fleet: string, functionName: string) {
    this.#metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName: fleet });
    this.log = createLogger('info', () => ({ function: functionName, requestId: this.#requestId }));
  }

  /** Counts the domain events that go out, and the calls that fail, which a handler may well outlive. */
  watchPorts(ports: Ports): Ports {
    const events = this.#countingFailures(ports.events);
    return {
      table: this.#countingFailures(ports.table),
      publisher: this.#countingFailures(ports.publisher),
      blobs: this.#countingFailures(ports.blobs),
      secrets: this.#countingFailures(ports.secrets),
      devices: this.#countingFailures(ports.devices),
      eks: this.#countingFailures(ports.eks),
      events: {
        put: async (sent) => {
          await events.put(sent);
          for (const { type } of sent.filter(isDomainEvent)) this.#count(type);
        },
      },
    };
  }

  watchHandler(handler: Handler): Handler {
    return async (event, invocation) => {
      this.#requestId = invocation.awsRequestId;
      const receivedAt = receiptTimeOf(event);
      if (receivedAt !== undefined) {
        const name: MetricName = 'MessageAge';
        this.#metrics.addMetric(name, MetricUnit.Milliseconds, Math.max(0, Date.now() - receivedAt));
      }
      try {
        return await handler(event, invocation);
      } finally {
        if (this.#metrics.hasStoredMetrics()) this.#metrics.publishStoredMetrics();
      }
    };
  }

  #count(name: MetricName): void {
    this.#metrics.addMetric(name, MetricUnit.Count, 1);
  }

  #countingFailures<Port extends object>(port: Port): Port {
    return new Proxy(port, {
      get: (adapter, method): unknown => {
        const member: unknown = Reflect.get(adapter, method);
        if (typeof member !== 'function') return member;
        return async (...args: unknown[]): Promise<unknown> => {
          try {
            return await Reflect.apply(member, adapter, args);
          } catch (error) {
            if (!(error instanceof InputError)) this.#count('FailedAwsCalls');
            throw error;
          }
        };
      },
    });
  }
}
