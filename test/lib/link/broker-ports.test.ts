import { setImmediate } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import type { MqttPort } from '../../../lib/link/broker-ports.ts';
import { DeviceSession } from '../../../lib/link/device-session.ts';
import { type Dial, dialDirectly, dialThrough } from '../../../lib/net/dial.ts';
import { cloudMessageSchema } from '../../../lib/protocol/messages.ts';
import { Scope, sleep } from '../../../lib/runtime/tasks.ts';
import { connectAs, recordingLogger, startTestCloud } from '../../local/cloud/test-cloud.ts';
import { ConnectProxy } from '../net/connect-proxy.ts';

/** A session through a proxy, which has closed the broker's usual port if `blocked`. */
async function startSession(port: MqttPort, blocked: boolean) {
  const { address, cert: certificate, key, broker } = await (await startTestCloud({}, { mqttAlpnPort: 0 })).enrol();
  const proxy = await ConnectProxy.start();
  if (blocked) proxy.closedPorts.add(broker.port);
  const logged: string[] = [];
  const session = new DeviceSession({
    identity: { enrolment: { ...address, broker, certificate }, key },
    schema: cloudMessageSchema,
    dial: dialThrough(new URL(proxy.urlFor('till'))),
    log: recordingLogger(logged),
    pace: () => ({ handshake: 20_000, retry: 1000, turnedAway: 1000 }),
    port,
  });
  const lifetime = new Scope();
  const running = session.run(lifetime.signal);
  onTestFinished(() => {
    lifetime.abort();
    proxy[Symbol.dispose]();
    return running;
  });
  return { session, broker, proxy, logged, ports: () => proxy.tunnels.map((tunnel) => tunnel.port) };
}

it('moves to the HTTPS port when the usual one is closed, and stays there', async () => {
  const { session, broker, proxy, ports } = await startSession('auto', true);
  await expect.poll(() => session.connected).toBe(true);
  proxy.closedPorts.clear();
  session.reconnect();
  await expect.poll(ports).toEqual([broker.alpnPort, broker.alpnPort]);
});

it.each(['is refused', 'goes unanswered'])(
  'calls the port that worked at once when hurried, if a call %s',
  async (fate) => {
    const { address, cert: certificate, key, broker } = await (await startTestCloud({}, { mqttAlpnPort: 0 })).enrol();
    const link = { isUp: true, calls: [] };
    const dial: Dial = async (endpoint, signal) => {
      link.calls.push(endpoint.port);
      if (link.isUp) return dialDirectly(endpoint, signal);
      if (fate === 'goes unanswered') await sleep(Number.POSITIVE_INFINITY, signal);
      throw signal.reason ?? new Error('no route to host');
    };
    const session = new DeviceSession({
      identity: { enrolment: { ...address, broker, certificate }, key },
      schema: cloudMessageSchema,
      dial,
      log: recordingLogger([]),
      pace: () => ({ handshake: 600_000, retry: 600_000, turnedAway: 600_000 }),
    });
    using lifetime = new Scope();
    const running = session.run(lifetime.signal);
    onTestFinished(() => running);
    await expect.poll(() => session.connected).toBe(true);
    link.isUp = false;
    session.reconnect();
    await expect.poll(() => link.calls.length).toBe(2);

    link.isUp = true;
    session.hurry();
    await setImmediate();
    expect(link.calls).toEqual([broker.port, broker.port, broker.port]);
    await expect.poll(() => session.connected).toBe(true);
  },
);

it('starts on the HTTPS port when told to', async () => {
  const { session, broker, ports } = await startSession(443, false);
  await expect.poll(() => session.connected).toBe(true);
  expect(ports()).toEqual([broker.alpnPort]);
});

it('keeps to the usual port when told to', async () => {
  const { session, broker, proxy, logged, ports } = await startSession(8883, true);
  await expect.poll(() => logged.join()).toContain('answered 403');
  proxy.closedPorts.clear();
  await expect.poll(() => session.connected).toBe(true);
  expect(ports()).toEqual([broker.port]);
});

it('is refused on the HTTPS port without the ALPN protocol, or with another', async () => {
  const cloud = await startTestCloud({}, { mqttAlpnPort: 0 });
  const device = await cloud.enrol();
  const onHttpsPort = { ...device, broker: { ...device.broker, port: device.broker.alpnPort ?? 0 } };
  await expect(connectAs(onHttpsPort)).rejects.toThrow();
  await expect.poll(() => cloud.logged.join()).toContain('did not offer the ALPN protocol x-amzn-mqtt-ca');
  await expect(connectAs(onHttpsPort, { ALPNProtocols: ['h2'] })).rejects.toThrow();
});
