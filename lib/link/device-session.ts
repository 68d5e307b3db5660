// A device's MQTT connection to the cloud, kept up for as long as the device runs.
import { EventEmitter } from 'node:events';
import type { MqttClient } from 'mqtt';
import type { z } from 'zod';
import type { Dial } from '../net/dial.ts';
import type { Broker } from '../protocol/enrolment.ts';
import { decodeMessage, encodeMessage, type Received } from '../protocol/envelope.ts';
import { type Channel, type DeviceAddress, deviceTopic, poolTopic, uplinkTopic } from '../protocol/topics.ts';
import { messageOf } from '../runtime/errors.ts';
import type { Logger } from '../runtime/log.ts';
import { Backoff, monotonicNow, Notifier, Scope, sleep, TimeoutError } from '../runtime/tasks.ts';
import { BrokerPorts, type MqttPort } from './broker-ports.ts';
import { Requests } from './requests.ts';

/** Short enough for a NAT to remember the flow. A leader does not rely on it: its reports are answered. */
const KEEP_ALIVE_SECONDS = 60;
/** IoT Core allows a client one connect a second. */
const FIRST_RETRY_MS = 1000;

/** The broker hung up after the TLS handshake, which costs kilobytes, and it may do so for good. */
class TurnedAwayError extends Error {
  constructor(cause: unknown) {
    super(`the broker turned this device away (${messageOf(cause)}). If it was revoked or removed, enrol it again`);
  }
}

/** An attempt from before the link came back was given up for a new one. */
class OvertakenError extends Error {}

/** In milliseconds. */
export interface Pace {
  /** For each half of the handshake. A connection that outlives this counts as having worked. */
  readonly handshake: number;
  /** The longest wait between attempts, */
  readonly retry: number;
  /** and the longest after the broker has turned the device away. */
  readonly turnedAway: number;
}

const DEFAULT_PACE: Pace = { handshake: 25_000, retry: 30_000, turnedAway: 200_000 };

/** It is read at each connect, so it may change. */
export interface DeviceCredential {
  readonly enrolment: DeviceAddress & { readonly broker: Broker; readonly certificate: string };
  readonly key: string;
}

export interface DeviceSessionOptions<Message> {
  readonly identity: DeviceCredential;
  /** Of what the cloud sends. A message with `re` answers the request with that `id`. */
  readonly schema: z.ZodType<Message>;
  readonly dial: Dial;
  readonly log: Logger;
  /** @default 'auto' */
  readonly port?: MqttPort;
  readonly pace?: () => Pace;
}

/**
 * It hears the device's own topic and its pool's. Messages go at QoS 0: the protocols repair every loss themselves,
 * and acknowledgements are billed.
 */
export class DeviceSession<Message extends { readonly type: string; readonly re?: number }> extends EventEmitter<{
  message: [Received<Message>];
}> {
  /** When `connected` may have changed. */
  readonly changed = new Notifier();
  readonly #requests = new Requests<Received<Message>>();
  readonly #followed = new Set<string>();
  readonly #hurried = new Notifier();
  readonly #ports: BrokerPorts;
  #live: { readonly client: MqttClient; readonly scope: Scope } | undefined;

  constructor(protected readonly options: DeviceSessionOptions<Message>) {
    super();
    this.#ports = new BrokerPorts(options.port);
  }

  get connected(): boolean {
    return this.#live !== undefined;
  }

  /** Gives the message an id, which rises, and returns it. While not connected, the message is dropped. */
  send<Sent extends { readonly type: string }>(channel: Channel, message: Sent, body?: Uint8Array): number {
    const id = this.#requests.nextId();
    this.#publish(channel, { ...message, id }, body);
    return id;
  }

  /** Like `send`, but waits for the answer. Gives undefined if none comes in time. */
  ask<Sent extends { readonly type: string }>(
    channel: Channel,
    message: Sent,
    timeoutMs: number,
    signal: AbortSignal,
    body?: Uint8Array,
  ): Promise<Received<Message> | undefined> {
    return this.#requests.ask((id) => this.#publish(channel, { ...message, id }, body), timeoutMs, signal);
  }

  /** Starts or stops hearing one more topic, across reconnections. */
  follow(topic: string, follow: boolean): void {
    if (follow === this.#followed.has(topic)) return;
    if (follow) this.#followed.add(topic);
    else this.#followed.delete(topic);
    this.#subscribe(topic, follow);
  }

  reconnect(reason = 'the cloud stopped answering'): void {
    this.#live?.scope.abort(new Error(reason));
  }

  /** The link is known to be back, so a session that waits to connect, or whose call is unanswered, calls at once. */
  hurry(): void {
    this.#hurried.notify();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { log, pace = () => DEFAULT_PACE } = this.options;
    const backoff = new Backoff(FIRST_RETRY_MS, Math.max(FIRST_RETRY_MS, pace().retry));
    const turnedAway = new Backoff(FIRST_RETRY_MS, pace().turnedAway);
    let lastReasons: string[] = [];
    while (!signal.aborted) {
      const startedAt = monotonicNow();
      let opened = false;
      const failure = await this.#stayConnected(pace().handshake, signal, () => {
        opened = true;
      }).catch((error: unknown) => error);
      if (signal.aborted) return;
      if (failure instanceof OvertakenError) continue;
      const reason = messageOf(failure);
      const lasted = monotonicNow() - startedAt > pace().handshake;
      if (lasted || !lastReasons.includes(reason)) log.warn({ reason }, 'not connected to the cloud');
      // Two, since each port has its own way to fail.
      lastReasons = [reason, ...lastReasons.slice(0, 1)];
      if (lasted) backoff.reset();
      if (opened) turnedAway.reset();
      else this.#ports.failed();
      if (failure instanceof TurnedAwayError) await turnedAway.wait(signal);
      else await this.#pause(backoff.next(), signal);
    }
  }

  async #pause(ms: number, signal: AbortSignal): Promise<void> {
    using pause = this.#untilHurried(signal);
    await sleep(ms, pause.signal);
  }

  /** TCP repeats an unanswered SYN ever more slowly, so an old attempt may take many seconds to notice the link. */
  readonly #dial: Dial = async (endpoint, signal) => {
    using calling = this.#untilHurried(signal);
    return await this.options.dial(endpoint, calling.signal);
  };

  #untilHurried(signal: AbortSignal): Scope {
    const scope = new Scope(signal);
    this.#hurried.subscribe(() => {
      this.#ports.forgive();
      scope.abort(new OvertakenError());
    }, scope.signal);
    return scope;
  }

  /** Ends by throwing why the connection was lost. */
  async #stayConnected(handshakeMs: number, signal: AbortSignal, onOpen: () => void): Promise<never> {
    const { identity, log } = this.options;
    const { enrolment, key } = identity;
    using scope = new Scope(signal);
    // Each half of the handshake takes up to three round trips, so on a slow link they cannot share one deadline.
    using dialling = new Scope(scope.signal, handshakeMs);
    const socket = await this.#ports.dial(
      this.#dial,
      enrolment.broker,
      { key, cert: enrolment.certificate },
      dialling.signal,
    );
    using opening = new Scope(scope.signal, handshakeMs);
    // The connection may fail while the library is loading.
    socket.on('error', (error) => scope.abort(error));
    socket.on('close', () => scope.abort(new Error('the broker closed the connection')));
    const mqtt = await import('./mqtt.ts');
    const client = new mqtt.MqttClient(() => socket, {
      clientId: enrolment.device,
      protocolVersion: 4,
      keepalive: KEEP_ALIVE_SECONDS,
      reconnectPeriod: 0,
      resubscribe: false,
      writeCache: false,
    });
    try {
      client.on('error', (error) => scope.abort(error));
      client.on('close', () => scope.abort(new Error('the broker closed the connection')));
      client.on('message', (_topic, payload) => this.#receive(payload));
      client.on('connect', () =>
        client.subscribe([deviceTopic(enrolment), poolTopic(enrolment)], (error) =>
          error ? scope.abort(error) : opening.abort('subscribed'),
        ),
      );
      await sleep(Number.POSITIVE_INFINITY, opening.signal);
      const outcome: unknown = opening.signal.reason;
      if (outcome !== 'subscribed') throw outcome instanceof TimeoutError ? outcome : new TurnedAwayError(outcome);

      this.#live = { client, scope };
      this.#ports.worked();
      onOpen();
      for (const topic of this.#followed) this.#subscribe(topic, true);
      log.info({ port: this.#ports.portOf(enrolment.broker) }, 'connected to the cloud');
      this.changed.notify();
      await sleep(Number.POSITIVE_INFINITY, scope.signal);
      throw scope.signal.reason;
    } finally {
      this.#live = undefined;
      client.end(true);
      socket.destroy();
      this.changed.notify();
    }
  }

  #subscribe(topic: string, wanted: boolean): void {
    const live = this.#live;
    if (!live) return;
    const change = wanted ? live.client.subscribeAsync(topic) : live.client.unsubscribeAsync(topic);
    change.catch((error: unknown) => live.scope.abort(error));
  }

  #publish(channel: Channel, message: { readonly type: string; readonly id: number }, body?: Uint8Array): void {
    this.#live?.client.publish(uplinkTopic(this.options.identity.enrolment, channel), encodeMessage(message, body));
  }

  #receive(payload: Buffer): void {
    const { schema, log } = this.options;
    try {
      const message = decodeMessage(payload, schema);
      if (message.type === 'refusal' && 'reason' in message)
        log.warn({ reason: message.reason }, 'the cloud refused a request');
      if (message.re !== undefined) this.#requests.settle(message.re, message);
      this.emit('message', message);
    } catch (error) {
      log.warn({ reason: messageOf(error) }, 'refused a message from the broker');
    }
  }
}
