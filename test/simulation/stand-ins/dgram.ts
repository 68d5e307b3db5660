// For node:dgram, which carries the beacons.
import { EventEmitter } from 'node:events';
import { world } from '../engine/world.ts';

class Socket extends EventEmitter {
  bind(port: number): this {
    const { network, current } = world;
    network.beacons.set(current.host, (bytes, address) =>
      current.after(1, () => this.emit('message', bytes, { address, port })),
    );
    current.after(0, () => this.emit('listening'));
    return this;
  }

  setBroadcast(): void {}

  send(bytes: Buffer, _port: number, host: string, sent: () => void): void {
    const { network, current } = world;
    if (current.step() && network.path(current.host, host).blocks === 0)
      network.beacons.get(host)?.(bytes, current.host);
    sent();
  }

  close(): void {
    world.network.beacons.delete(world.current.host);
  }
}

export const createSocket = (): Socket => new Socket();
