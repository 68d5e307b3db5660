// IoT Core: one session for each device, and messages at QoS 0.
import { describe } from '../engine/log.ts';
import type { Socket } from '../engine/socket.ts';
import { world } from '../engine/world.ts';
import type { Packet } from '../stand-ins/mqtt.ts';
import type { Weather } from './weather.ts';

export const BROKER = { host: 'broker', port: 8883 };

interface Session {
  readonly socket: Socket;
  readonly topics: Set<string>;
}

function summaryOf(payload: Buffer): string {
  const {
    type,
    beats,
    link: _,
    listUrl: __,
    ...fields
  } = JSON.parse(payload.toString('utf8', 1, payload.indexOf('\n')));
  const carried = beats?.map(({ node, uplink }: { node: string; uplink: boolean }) => (uplink ? `${node}(up)` : node));
  return `${type} ${describe({ ...fields, beats: carried?.join() })}`;
}

export class Broker {
  readonly #sessions = new Map<string, Session>();

  constructor(
    private readonly weather: Weather,
    private readonly rule: (topic: string, payload: Buffer, clientId: string) => void,
  ) {
    const accept = (socket: Socket): void => this.#accept(socket);
    world.network.listeners.set(BROKER.host, { process: world.director, certificate: '', accept });
  }

  publish(topic: string, payload: Buffer): void {
    for (const { socket, topics } of this.#sessions.values()) {
      if (!topics.has(topic)) continue;
      this.weather.carry(() => {
        if (world.trace) world.note('broker', `to ${socket.remoteAddress}: ${summaryOf(payload)}`);
        socket.write({ type: 'publish', topic, payload });
      });
    }
  }

  #accept(socket: Socket): void {
    const topics = new Set<string>();
    let clientId = '';
    socket.on('close', () => topics.clear());
    socket.on('data', (packet: Packet) => {
      if (packet.type === 'publish') {
        if (world.trace) world.note('broker', `from ${socket.remoteAddress}: ${summaryOf(packet.payload)}`);
        return this.rule(packet.topic, packet.payload, clientId);
      }
      if (packet.type === 'connect') {
        clientId = packet.clientId;
        this.#sessions.get(clientId)?.socket.destroy();
        this.#sessions.set(clientId, { socket, topics });
      }
      if (packet.type === 'subscribe') for (const topic of packet.topics) topics.add(topic);
      if (packet.type === 'unsubscribe') for (const topic of packet.topics) topics.delete(topic);
      socket.write({ type: 'ack' });
    });
  }
}
