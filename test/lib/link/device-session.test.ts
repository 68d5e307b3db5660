// A device's MQTT session on a link that breaks its stream up, or silently stops carrying it.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type TLSSocket } from 'node:tls';
import fc from 'fast-check';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DeviceSession } from '../../../lib/link/device-session.ts';
import { type Dial, dialDirectly } from '../../../lib/net/dial.ts';
import { listen } from '../../../lib/net/listen.ts';
import { createAuthority, issue } from '../../../lib/pki/certificates.ts';
import { cloudMessageSchema, encodeCloudMessage } from '../../../lib/protocol/messages.ts';
import { deviceTopic, MAX_MESSAGE_BYTES } from '../../../lib/protocol/topics.ts';
import { createLogger } from '../../../lib/runtime/log.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { Uplink } from '../../../local/fleet/uplink.ts';
import { type Device, startTestCloud } from '../../local/cloud/test-cloud.ts';
import { cutUp, seeded } from '../../support/properties.ts';
import { stopClock, waitedFor } from '../../support/stopped-clock.ts';

function runSession({ address, cert, key, broker }: Device, dial: Dial) {
  const identity = { enrolment: { ...address, certificate: cert, broker }, key };
  const session = new DeviceSession({ identity, schema: cloudMessageSchema, dial, log: createLogger('silent') });
  const lifetime = new Scope();
  const running = session.run(lifetime.signal);
  onTestFinished(() => {
    lifetime.abort();
    return running;
  });
  const bodies: Buffer[] = [];
  session.on('message', ({ body }) => bodies.push(body));
  const until = (connected: boolean) => session.changed.until(() => session.connected === connected, lifetime.signal);
  return { bodies, until };
}

/** A PUBLISH at QoS 0. */
function packetOf(topic: string, payload: Buffer): Buffer {
  const content = Buffer.concat([Buffer.of(0, topic.length), Buffer.from(topic), payload]);
  const length: number[] = [];
  for (let left = content.length; left > 0; left >>= 7) length.push((left & 127) | (left > 127 ? 128 : 0));
  return Buffer.concat([Buffer.of(0x30, ...length), content]);
}

/** A broker that lets one device connect and subscribe, and then says only what the test writes. */
async function startMuteBroker(): Promise<{ device: Device; subscribed: Promise<TLSSocket> }> {
  const authority = await createAuthority('test');
  const credential = await issue(authority, { commonName: 'broker', hosts: ['127.0.0.1'] });
  const server = createServer({ ...credential, noDelay: true });
  const port = await listen(server, { host: '127.0.0.1', port: 0 }, 'a test');
  onTestFinished(() => void server.close());
  const subscribed = once(server, 'secureConnection').then(async ([socket]) => {
    await once(socket, 'data');
    socket.on('error', () => {}).write(Buffer.of(0x20, 2, 0, 0));
    // Its length takes one byte, and then comes the id that the answer repeats.
    const [request] = await once(socket, 'data');
    socket.write(Buffer.of(0x90, 4, request[2], request[3], 0, 0));
    return socket;
  });
  const address = { fleet: 'f', cluster: 'c', pool: 'p', device: 'd' };
  return { device: { ...credential, address, broker: { host: '127.0.0.1', port, ca: authority.cert } }, subscribed };
}

it('gets small and large messages whole and in order, wherever the stream is cut', async () => {
  const { device, subscribed } = await startMuteBroker();
  const { bodies } = runSession(device, dialDirectly);
  const socket = await subscribed;
  const sent = [33_000, 1, MAX_MESSAGE_BYTES - 100, 200].map((size) => randomBytes(size));
  const packets = sent.map((body) =>
    packetOf(deviceTopic(device.address), encodeCloudMessage({ type: 'entry' }, body)),
  );
  const anywhere = fc.sample(fc.array(fc.noBias(fc.nat()), { minLength: 8 }), seeded(5));
  const inEachHeader = Array.from({ length: 80 }, (_, at) => at);
  const ways = [
    packets.flatMap((packet) => cutUp(packet, inEachHeader)),
    ...anywhere.map((places) => cutUp(Buffer.concat(packets), places)),
  ];
  for (const pieces of ways) {
    // Each write that is waited for becomes a TLS record, and so a read, of its own.
    for (const piece of pieces) await new Promise((written) => socket.write(piece, written));
    await expect.poll(() => bodies.length).toBe(sent.length);
    expect(bodies.splice(0).map((body, at) => sent[at]?.equals(body))).toEqual(sent.map(() => true));
  }
});

it('finds out with nothing to send that a NAT has forgotten it, and hears the cloud again', async () => {
  const cloud = await startTestCloud();
  const device = await cloud.enrol();
  await using uplink = await Uplink.start({ routes: [{ destination: 'broker', ...device.broker }] });
  stopClock();
  const { bodies, until } = runSession(device, uplink.dial);
  await until(true);

  uplink.strand();
  expect(await waitedFor(until(false), 500)).toBeLessThan(3_600_000);
  await vi.advanceTimersByTimeAsync(2000);
  await until(true);
  vi.useRealTimers();
  const message = encodeCloudMessage({ type: 'entry' }, Buffer.from('news'));
  await cloud.platformOf('operatorApi').publisher.publish(deviceTopic(device.address), message);
  await expect.poll(() => bodies.map(String)).toEqual(['news']);
});
