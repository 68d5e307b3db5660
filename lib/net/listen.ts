// Starts a server, and explains the usual reasons why it cannot.
import { once } from 'node:events';
import type { Server } from 'node:net';
import { codeOf, InputError } from '../runtime/errors.ts';
import type { Endpoint } from './dial.ts';

/** A whole fleet may connect at once, and beyond Node's 511 each would wait a second or more to try again. */
const BACKLOG = 4096;

/** For TLS that checks no authority. Without it, Node.js parses all the public ones, which takes 40 ms. */
export const NO_AUTHORITIES: { readonly ca: string[] } = { ca: [] };

const REASONS: Readonly<Record<string, string>> = {
  EADDRINUSE: 'the port is in use. Stop what holds it, or choose another port',
  EADDRNOTAVAIL: 'this machine has no such address. Choose one that it has',
  EACCES: 'this user may not open that port. Choose one above 1023',
};

export function explainBindError(error: unknown, { host, port }: Endpoint, what: string): unknown {
  const reason = REASONS[codeOf(error) ?? ''];
  return reason ? new InputError(`Cannot listen on ${host}:${port} for ${what}: ${reason}.`) : error;
}

/** Returns the port, which the system chooses when the endpoint's is 0. */
export async function listen(server: Server, endpoint: Endpoint, what: string): Promise<number> {
  try {
    await once(server.listen(endpoint.port, endpoint.host, BACKLOG), 'listening');
  } catch (error) {
    throw explainBindError(error, endpoint, what);
  }
  const address = server.address();
  return typeof address === 'object' && address ? address.port : endpoint.port;
}

/** Closes a client's connections beyond the limit, so that it cannot use up those of all the others. */
export function limitPerAddress(server: Server, limit: number): void {
  const counts = new Map<string | undefined, number>();
  server.on('connection', (socket) => {
    const { remoteAddress: address } = socket;
    const held = counts.get(address) ?? 0;
    if (held >= limit) return void socket.destroy();
    counts.set(address, held + 1);
    socket.once('close', () => {
      const left = (counts.get(address) ?? 1) - 1;
      if (left > 0) counts.set(address, left);
      else counts.delete(address);
    });
  });
}
