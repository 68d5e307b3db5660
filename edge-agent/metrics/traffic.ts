// Counts the agent's bytes since it started: those on its uplink, and those that it gives its clients.
import type { Socket } from 'node:net';
import type { Dial } from '../../lib/net/dial.ts';
import { Served } from './served.ts';

export const DESTINATIONS = ['api-server', 'cloud'] as const;
export type Destination = (typeof DESTINATIONS)[number];

export interface Flow {
  readonly received: number;
  readonly sent: number;
}

/** The sockets keep the counts, so nothing is done for each chunk. They are beneath TLS, and include it. */
class Line {
  readonly #open = new Set<Socket>();
  readonly #closed = { received: 0, sent: 0 };

  add(socket: Socket): void {
    this.#open.add(socket);
    socket.once('close', () => {
      this.#open.delete(socket);
      this.#closed.received += socket.bytesRead;
      this.#closed.sent += socket.bytesWritten;
    });
  }

  get flow(): Flow {
    let { received, sent } = this.#closed;
    for (const socket of this.#open) {
      received += socket.bytesRead;
      sent += socket.bytesWritten;
    }
    return { received, sent };
  }
}

export class Traffic {
  readonly served = new Served();
  readonly #lines = { 'api-server': new Line(), cloud: new Line() };

  counting(destination: Destination, dial: Dial): Dial {
    return async (endpoint, signal) => {
      const socket = await dial(endpoint, signal);
      this.#lines[destination].add(socket);
      return socket;
    };
  }

  uplink(destination: Destination): Flow {
    return this.#lines[destination].flow;
  }

  get used(): number {
    return this.#both('api-server') + this.#both('cloud');
  }

  /** Without the agent there would be no traffic to the cloud, so all of that counts against what the replica spares. */
  get saved(): number {
    return this.served.spared - this.#both('cloud');
  }

  #both(destination: Destination): number {
    const { received, sent } = this.uplink(destination);
    return received + sent;
  }
}
