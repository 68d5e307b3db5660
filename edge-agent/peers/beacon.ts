// Finds where peers are today. A beacon is only a hint to connect: the TLS handshake decides who is there.
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { z } from 'zod';
import type { Endpoint } from '../../lib/net/dial.ts';
import { explainBindError } from '../../lib/net/listen.ts';
import { decodeMessage, encodeMessage } from '../../lib/protocol/envelope.ts';
import type { AgentConfig } from '../host/config.ts';

const beaconSchema = z.object({ type: z.literal('beacon'), device: z.string() });

function broadcastAddress(address: string, netmask: string): string {
  const mask = netmask.split('.').map(Number);
  return address
    .split('.')
    .map((octet, index) => Number(octet) | (~(mask[index] ?? 0) & 0xff))
    .join('.');
}

/** Read each time, because DHCP may have changed them. */
function broadcastAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family, internal, netmask }) => family === 'IPv4' && !internal && netmask !== '255.255.255.255')
    .map(({ address, netmask }) => broadcastAddress(address, netmask));
}

export class Beacon implements Disposable {
  /** A seed's name may take a long time to resolve in a dark site, and such lookups must not pile up. */
  readonly #sending = new Set<string>();

  private constructor(
    private readonly socket: Socket,
    private readonly lan: AgentConfig['lan'],
    private readonly message: Buffer,
  ) {}

  /** A device takes connections on the port that its beacons come from. */
  static async open(
    lan: AgentConfig['lan'],
    device: string,
    heard: (device: string, from: Endpoint) => void,
  ): Promise<Beacon> {
    const socket = createSocket('udp4');
    try {
      await once(socket.bind(lan.port, lan.host), 'listening');
    } catch (error) {
      socket.close();
      throw explainBindError(error, lan, 'finding peers (lan.port, UDP)');
    }
    socket.setBroadcast(lan.broadcast);
    // An interface that is down fails its sends, and the next beacon tries again.
    socket.on('error', () => {});
    socket.on('message', (bytes, { address, port }) => {
      try {
        heard(decodeMessage(bytes, beaconSchema).device, { host: address, port });
      } catch {
        // Anything on the LAN may send to this port, so its noise is not worth a log line.
      }
    });
    const beacon: z.infer<typeof beaconSchema> = { type: 'beacon', device };
    return new Beacon(socket, lan, encodeMessage(beacon));
  }

  announce(): void {
    const { broadcast, port, seeds } = this.lan;
    const everyone = broadcast ? broadcastAddresses().map((host) => ({ host, port })) : [];
    for (const target of [...everyone, ...seeds]) {
      const address = `${target.host}:${target.port}`;
      if (this.#sending.has(address)) continue;
      this.#sending.add(address);
      this.socket.send(this.message, target.port, target.host, () => this.#sending.delete(address));
    }
  }

  [Symbol.dispose](): void {
    this.socket.close();
  }
}
