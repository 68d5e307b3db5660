// For the MQTT library. Its other end is cloud/broker.ts.
import { EventEmitter } from 'node:events';
import type { Socket } from '../engine/socket.ts';
import { world } from '../engine/world.ts';

export type Packet =
  | { readonly type: 'connect'; readonly clientId: string }
  | { readonly type: 'subscribe' | 'unsubscribe'; readonly topics: readonly string[] }
  | { readonly type: 'publish'; readonly topic: string; readonly payload: Buffer }
  | { readonly type: 'ping' | 'ack' };

export class MqttClient extends EventEmitter {
  readonly #socket: Socket;
  /** The broker acknowledges all but a publish, in order. */
  readonly #awaited: (() => void)[] = [];

  constructor(open: () => Socket, { clientId, keepalive }: { readonly clientId: string; readonly keepalive: number }) {
    super();
    this.#socket = open().on('data', (packet: Packet) =>
      packet.type === 'publish' ? this.emit('message', packet.topic, packet.payload) : this.#awaited.shift()?.(),
    );
    void this.#ask({ type: 'connect', clientId }).then(() => this.emit('connect'));
    void this.#keepAlive(keepalive * 1000);
  }

  subscribe(topics: readonly string[], done: () => void): void {
    void this.#ask({ type: 'subscribe', topics }).then(done);
  }

  subscribeAsync(topic: string): Promise<void> {
    return this.#ask({ type: 'subscribe', topics: [topic] });
  }

  unsubscribeAsync(topic: string): Promise<void> {
    return this.#ask({ type: 'unsubscribe', topics: [topic] });
  }

  publish(topic: string, payload: Buffer): void {
    const lie = world.network.liars.get(world.current.host);
    this.#socket.write({ type: 'publish', topic, payload: lie?.(payload) ?? payload });
  }

  end(): void {
    this.#socket.destroy();
  }

  #ask(packet: Packet): Promise<void> {
    this.#socket.write(packet);
    return new Promise((resolve) => this.#awaited.push(resolve));
  }

  async #keepAlive(ms: number): Promise<void> {
    for (await world.sleep(ms); !this.#socket.destroyed; await world.sleep(ms)) {
      const timeout = world.current.after(ms / 2, () => this.emit('error', new Error('Keepalive timeout')));
      await this.#ask({ type: 'ping' });
      timeout.run = undefined;
    }
  }
}
