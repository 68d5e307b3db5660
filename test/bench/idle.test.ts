import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';
import { createServer, connect as dial } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { describe, expect, it, onTestFinished } from 'vitest';
import { sum } from '../../bench/figures.ts';
import type { Packet, Segment } from '../../bench/idle/packets.ts';
import { mqtt } from '../../bench/idle/purposes.ts';
import { Reassembly } from '../../bench/idle/streams.ts';
import { tally } from '../../bench/idle/tally.ts';
import { listen } from '../../lib/net/listen.ts';
import { createAuthority, issue } from '../../lib/pki/certificates.ts';

const [ROUTER, CLOUD, HEADERS] = ['198.18.0.2', '198.18.0.1', 52];
const ports = { apiServer: 6443, broker: 8883 };
const LOOPBACK = { host: '127.0.0.1', port: 0 };

/** A real HTTP/2 connection over TLS, with each chunk on its way noted as a packet. */
async function overheard() {
  const authority = await createAuthority('test');
  const credential = await issue(authority, { commonName: 'api', hosts: ['127.0.0.1'] });
  const server = createSecureServer(credential, (request, response) => void request.pipe(response));
  const serverPort = await listen(server, LOOPBACK, 'an echo');
  const heard = { packets: [] as Packet[], keys: '', now: 0 };
  const noting = (source: string, target: string, sourcePort: number, targetPort: number) => {
    let seq = 0;
    const note = (payload: Buffer): void => {
      const tcp = { sourcePort, targetPort, seq, opens: seq === 0, payload };
      heard.packets.push({ at: heard.now, source, target, bytes: HEADERS + payload.length, tcp });
      seq += payload.length || 1;
    };
    note(Buffer.alloc(0));
    return note;
  };
  const tap = createServer((near) => {
    const far = dial(serverPort, '127.0.0.1');
    near.on('data', noting(ROUTER, CLOUD, 40_000, ports.apiServer)).on('error', () => far.destroy());
    far.on('data', noting(CLOUD, ROUTER, ports.apiServer, 40_000)).on('error', () => near.destroy());
    near.pipe(far).pipe(near);
  });
  const port = await listen(tap, LOOPBACK, 'a tap');
  const socket = connectTls({ host: '127.0.0.1', port, ca: authority.cert, ALPNProtocols: ['h2'] });
  socket.on('keylog', (line) => {
    heard.keys += line;
  });
  await once(socket, 'secureConnect');
  const session = connect('https://127.0.0.1', { createConnection: () => socket });
  onTestFinished(() => {
    session.destroy();
    for (const each of [tap, server]) each.close();
  });
  const echo = (body: string) => text(session.request({ ':method': 'PUT' }).end(body));
  return { heard, echo, ping: () => new Promise((resolve) => session.ping(resolve)) };
}

describe("an uplink's tally", () => {
  it('reads what it has keys for, knows pings without, and counts only its own window and router', async () => {
    const { heard, echo, ping } = await overheard();
    await echo(`{"kind":"Node"}${' '.repeat(5000)}`);
    heard.now = 10;
    await echo(`coordination.k8s.io${' '.repeat(40_000)}`);
    await echo('{"type":"BOOKMARK"}');
    for (let count = 0; count < 3; count++) await ping();

    const recording = { window: { from: 10, until: 20 }, ports, keys: heard.keys };
    const { total, byPurpose } = tally(heard.packets, ROUTER, recording);
    expect(total).toBe(sum(heard.packets.filter(({ at }) => at === 10).map(({ bytes }) => bytes)));
    expect(byPurpose.Leases).toBeGreaterThan(80_000);
    expect(byPurpose.bookmarks).toBeGreaterThan(0);
    expect(byPurpose['Node status']).toBeLessThan(500);
    expect(byPurpose['not read']).toBeCloseTo(0);

    const blind = tally(heard.packets, ROUTER, { ...recording, keys: '' });
    expect(blind.total).toBe(total);
    expect(blind.byPurpose['not read']).toBeGreaterThan(80_000);
    expect(blind.byPurpose['HTTP/2 pings']).toBeGreaterThanOrEqual(4 * (HEADERS + 39));
    expect(tally(heard.packets, '198.18.0.3', recording).total).toBe(0);
  });

  it('puts segments in order, once each, as their numbers wrap', () => {
    const stream = new Reassembly();
    const push = (seq: number, data: string, opens = false): string => {
      const segment: Segment = { sourcePort: 1, targetPort: 2, seq, opens, payload: Buffer.from(data) };
      return stream.push(segment).toString();
    };
    const last = 2 ** 32 - 1;
    const got = [push(last - 2, '', true), push(0, 'cd'), push(last - 1, 'ab'), push(last, 'bcde'), push(0, 'cd')];
    expect(got).toEqual(['', '', 'abcd', 'e', '']);
  });

  it("tells MQTT's messages from its keep-alives, however they are cut", () => {
    const dissect = mqtt();
    const report = Buffer.concat([Buffer.of(0x30, 0xc8, 0x01), Buffer.from('{"type":"renew"}'.padEnd(200))]);
    expect(dissect('client', report.subarray(0, 2))).toEqual([]);
    expect(dissect('client', Buffer.concat([report.subarray(2), Buffer.of(0xc0, 0)]))).toEqual([
      { errand: { purpose: 'reports' }, bytes: 203 },
      { errand: { purpose: 'MQTT keep-alives' }, bytes: 2 },
    ]);
  });
});
