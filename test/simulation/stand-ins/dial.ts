// For lib/net/dial.ts.
import type { Endpoint } from '../../../lib/net/dial.ts';
import { Socket } from '../engine/socket.ts';

export * from '../../../lib/net/dial.ts';

export function dialTls(_dial: unknown, to: Endpoint, tls: { cert: string }, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const socket = Socket.connect(to.host, tls.cert);
    const giveUp = (): void => {
      socket.destroy();
      reject(signal.reason);
    };
    signal.addEventListener('abort', giveUp);
    socket.once('secureConnect', () => {
      signal.removeEventListener('abort', giveUp);
      resolve(socket);
    });
  });
}
