// An embedded cloud in this process, with handlers of the test's own and real MQTT clients for devices.
import { randomBytes } from 'node:crypto';
import { connectAsync, type IClientOptions, type MqttClient } from 'mqtt';
import { pino } from 'pino';
import { onTestFinished, vi } from 'vitest';
import type { Invocation } from '../../../functions/platform/invocation.ts';
import type { Platform } from '../../../functions/platform/ports.ts';
import type { FunctionName } from '../../../functions/wiring.ts';
import { HttpOrigin, readBody } from '../../../lib/net/http.ts';
import { type Credential, createSigningRequest, generateKey } from '../../../lib/pki/certificates.ts';
import type { Broker } from '../../../lib/protocol/enrolment.ts';
import type { DeviceAddress } from '../../../lib/protocol/topics.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { runCloud } from '../../../local/cloud/cloud.ts';
import type { CloudConfig } from '../../../local/cloud/config.ts';
import { type CloudEndpoint, isCloudServing, readCloudEndpoint } from '../../../local/cloud/control.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { handlersOf } from './scripted-handlers.ts';

export type Script = (event: unknown, platform: Platform, invocation: Invocation) => Promise<unknown>;

export interface Device extends Credential {
  readonly address: DeviceAddress;
  readonly broker: Broker;
}

export interface TestCloud extends CloudEndpoint {
  readonly dir: string;
  readonly logged: string[];
  /** The events with which a function has been invoked. */
  invocationsOf(name: FunctionName): unknown[];
  /** The platform of a function that has been invoked. */
  platformOf(name: FunctionName): Platform;
  enrol(address?: Partial<DeviceAddress>): Promise<Device>;
}

export function recordingLogger(lines: string[]): Logger {
  return pino({}, { write: (line) => void lines.push(line) });
}

export async function fetchFrom(
  { url, ca }: Pick<CloudEndpoint, 'url' | 'ca'>,
  path: string,
  { method = 'GET', token, body }: { method?: string; token?: string; body?: string } = {},
): Promise<{ status: number; text: string }> {
  const target = new URL(path, url);
  using origin = new HttpOrigin(target, { tls: { ca } });
  using scope = new Scope();
  const response = await origin.send({
    method,
    path: target.pathname + target.search,
    headers: token === undefined ? {} : { authorization: `Bearer ${token}` },
    body: body === undefined ? undefined : Buffer.from(body),
    signal: scope.signal,
  });
  return { status: response.status, text: String(await readBody(response.body, 2 ** 24)) };
}

/** It stops when the test ends. */
export async function startTestCloud(
  scripts: Partial<Record<FunctionName, Script>> = {},
  config: Partial<CloudConfig> = {},
): Promise<TestCloud> {
  const dir = await scratchFolder();
  const logged: string[] = [];
  const calls: { name: FunctionName; event: unknown; platform: Platform }[] = [];
  const handlers = handlersOf((name, platform) => async (event, invocation) => {
    calls.push({ name, event, platform });
    return scripts[name]?.(event, platform, invocation) ?? { statusCode: 200, headers: {}, body: name };
  });
  const settings = { dir, fleet: 'test', httpsPort: 0, mqttPort: 0, minuteMs: 60_000, ...config };
  const lifetime = new Scope();
  const running = runCloud(settings, handlers, recordingLogger(logged), lifetime.signal);
  await Promise.race([running, vi.waitUntil(() => isCloudServing(dir), { timeout: 30_000, interval: 20 })]);
  onTestFinished(() => {
    lifetime.abort();
    return running;
  });

  const endpoint = await readCloudEndpoint(dir);
  // Tests borrow these two functions' platforms, so each is invoked once and the call forgotten.
  await fetchFrom(endpoint, '/enrol/v1', { method: 'POST' });
  await fetchFrom(endpoint, '/v1/warm-up', { token: endpoint.token });
  const platforms = new Map(calls.map(({ name, platform }) => [name, platform]));
  calls.splice(0, calls.length, ...calls.filter(({ name }) => name !== 'enrol' && name !== 'operatorApi'));
  const platformOf = (name: FunctionName): Platform => {
    const platform = platforms.get(name) ?? calls.find((call) => call.name === name)?.platform;
    if (!platform) throw new Error(`${name} has not been invoked`);
    return platform;
  };
  return {
    ...endpoint,
    dir,
    logged,
    platformOf,
    invocationsOf: (name) => calls.filter((call) => call.name === name).map(({ event }) => event),
    async enrol(where) {
      const { devices } = platformOf('enrol');
      const device = randomBytes(12).toString('hex');
      const address = { fleet: settings.fleet, cluster: 'shops', pool: 'leeds', device, ...where };
      const key = generateKey();
      const cert = await devices.register(address, await createSigningRequest(key, 'node'));
      return { address, key, cert, broker: await devices.broker() };
    },
  };
}

/** The client closes when the test ends. `received` has each payload as text. */
export async function connectAs(
  { address, broker, cert, key }: Device,
  options: IClientOptions = {},
): Promise<MqttClient & { readonly received: string[] }> {
  const identity = { clientId: address.device, cert, key };
  const client = await connectAsync(
    `mqtts://${broker.host}:${broker.port}`,
    { ...identity, ca: broker.ca, reconnectPeriod: 0, ...options },
    false,
  );
  onTestFinished(() => client.endAsync(true));
  const received: string[] = [];
  client.on('error', () => {}).on('message', (_, payload) => received.push(String(payload)));
  return Object.assign(client, { received });
}
