// For node:tls.
import { EventEmitter } from 'node:events';
import { world } from '../engine/world.ts';

class Server extends EventEmitter {
  constructor(private readonly certificate: string) {
    super();
  }

  listen(): this {
    const { network, current } = world;
    const { certificate } = this;
    network.listeners.set(current.host, {
      process: current,
      certificate,
      accept: (socket) => this.emit('secureConnection', socket),
    });
    current.after(0, () => this.emit('listening'));
    return this;
  }

  address(): null {
    return null;
  }

  close(): void {
    world.network.listeners.delete(world.current.host);
  }
}

export const createServer = ({ cert }: { readonly cert: string }): Server => new Server(cert);
export const createSecureContext = (): object => ({});

export function connect(): never {
  throw new Error('a simulated process tried to make a real connection');
}
