// The real handlers, started as the wiring table says. Like Lambda's, an instance serves one invocation at a time, and
// stays warm until it crashes or runs out of time. Nothing that fails is retried, so the sweeps have to do that.
import type { BusEvent } from '../../../functions/events.ts';
import { type Handler, httpResultSchema } from '../../../functions/platform/invocation.ts';
import { FLEET_SECRET, type Platform } from '../../../functions/platform/ports.ts';
import { type FunctionName, isFunctionName, type Trigger, wiring } from '../../../functions/wiring.ts';
import { messageOf } from '../../../lib/runtime/errors.ts';
import { describe, logger } from '../engine/log.ts';
import type { Origin } from '../engine/network.ts';
import { Process } from '../engine/process.ts';
import { START, world } from '../engine/world.ts';
import { Broker } from './broker.ts';
import { SimulatedTable, simulatedBlobs } from './stores.ts';
import { Weather } from './weather.ts';

export const FLEET = 'simulated';
export const SIGNING_SECRET = 'the same in every run';
export const FUNCTIONS_HOST = 'functions';
export const OPERATOR_HOST = 'operator-api';

type Functions = Partial<Record<FunctionName, (platform: Platform) => Handler>>;

interface Instance {
  readonly process: Process;
  readonly handler: Handler;
}

function unused(): never {
  throw new Error('this port is not simulated');
}

export class Cloud {
  readonly weather = new Weather();
  readonly table = new SimulatedTable(this.weather);
  readonly secrets = new Map([[FLEET_SECRET, SIGNING_SECRET]]);
  /** All that the bus has taken. */
  readonly events: BusEvent[] = [];
  readonly #broker = new Broker(this.weather, (topic, payload, clientId) => {
    const event = { topic, clientId, payload: payload.toString('base64'), receivedAt: Math.round(START + world.now) };
    this.#trigger((trigger) => trigger.kind === 'topic' && topic.endsWith(`/${trigger.channel}`), event);
  });
  readonly #platform = this.#makePlatform();
  readonly #names: FunctionName[];
  readonly #warm = new Map<FunctionName, Instance[]>();
  readonly #busy = new Set<Process>();
  #started = 0;

  constructor(private readonly functions: Functions) {
    this.#names = Object.keys(functions).filter(isFunctionName);
    world.network.origins.set(OPERATOR_HOST, this.#serveOperator);
    const onSchedule = (): void => this.#trigger(({ kind }) => kind === 'schedule', {});
    onSchedule();
    world.director.every(60_000, onSchedule, world.noise.between(0, 60_000));
  }

  /** The invocations under way. */
  get busy(): Process[] {
    return [...this.#busy].filter(({ isAlive }) => isAlive);
  }

  #trigger(matches: (trigger: Trigger) => boolean, event: object): void {
    for (const name of this.#names) {
      if (wiring[name].triggers.some(matches)) this.weather.carry(() => this.#invoke(name, event));
    }
  }

  /** `done` is called with undefined if the invocation fails. */
  #invoke(name: FunctionName, event: object, done: (result: unknown) => void = () => {}): void {
    const { noise, director } = world;
    const warm = this.#warm.get(name) ?? [];
    this.#warm.set(name, warm);
    const instance = warm.pop() ?? this.#coldStart(name);
    const { process, handler } = instance;
    process.fuse = noise.chance(this.weather.crashes) ? Math.floor(40 ** noise.next()) : Number.POSITIVE_INFINITY;
    process.wallClockError = noise.between(-1, 1) * this.weather.skewMs;
    const timeout = director.after(wiring[name].timeoutSeconds * 1000, () => process.die('crash'));
    const died = (): void => {
      world.reached.add(`a crash in ${name}`);
      director.after(0, () => done(undefined));
    };
    process.onDeath.add(died);
    this.#busy.add(process);
    process.start(async () => {
      const invocation = { awsRequestId: process.name, getRemainingTimeInMillis: () => timeout.at - world.now };
      const result = await handler(event, invocation).catch((error: unknown) => {
        // These are mistakes in the code. No fault outside it should cause one.
        if (error instanceof TypeError || error instanceof ReferenceError) throw error;
        world.note(process.name, `failed: ${messageOf(error)}`);
      });
      if (!process.isAlive) return;
      timeout.run = undefined;
      process.onDeath.delete(died);
      process.fuse = Number.POSITIVE_INFINITY;
      this.#busy.delete(process);
      warm.push(instance);
      done(result);
    });
  }

  #coldStart(name: FunctionName): Instance {
    const process = new Process(world, `${name}#${++this.#started}`, FUNCTIONS_HOST);
    return { process, handler: (this.functions[name] ?? unused)(this.#platform) };
  }

  readonly #serveOperator: Origin = ({ method, url, body }, respond) => {
    const event = { rawPath: url.pathname, body: body?.toString(), requestContext: { http: { method } } };
    this.#invoke('operatorApi', event, (result) => {
      const answer = httpResultSchema.optional().parse(result);
      respond({ status: answer?.statusCode ?? 502, chunk: Buffer.from(answer?.body ?? '') });
    });
  };

  #putEvent(event: BusEvent): void {
    this.events.push(event);
    world.reached.add(event.type);
    if (world.trace) world.note('bus', `${event.type} ${describe(event.detail)}`);
    this.#trigger((trigger) => trigger.kind === 'event' && trigger.types.includes(event.type), event);
  }

  #makePlatform(): Platform {
    const { weather } = this;
    const putAll = (events: readonly BusEvent[]): void => {
      for (const event of events) this.#putEvent(event);
    };
    return {
      fleet: FLEET,
      endpoint: { url: `https://${OPERATOR_HOST}` },
      log: logger(),
      now: () => Date.now(),
      table: this.table,
      blobs: simulatedBlobs(weather),
      publisher: { publish: (topic, payload) => weather.call('a publish', () => this.#broker.publish(topic, payload)) },
      events: { put: (events) => weather.call('an event', () => putAll(events)) },
      secrets: { get: (name) => weather.call('a secret', () => this.secrets.get(name)), put: unused, delete: unused },
      devices: { broker: unused, register: unused, keepOnly: unused, remove: unused },
      eks: { role: unused, token: unused },
    };
  }
}
