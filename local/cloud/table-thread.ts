// Gives the table a thread of its own. On AWS it is another service, and takes none of the functions' time.
import { once } from 'node:events';
import { type MessagePort, Worker, workerData } from 'node:worker_threads';
import { z } from 'zod';
import { createLogger } from '../../lib/runtime/log.ts';
import { type ServeTable, serveTable } from './table-server.ts';

/** The program at `entry` must call `runTableThread` when it finds itself on a worker thread. */
export function onThread(entry: URL): ServeTable {
  return async (path) => {
    const worker = new Worker(entry, { workerData: path });
    const exited = new Promise((resolve) => worker.once('exit', resolve));
    const [port] = await once(worker, 'message');
    return {
      port: z.int().parse(port),
      async [Symbol.asyncDispose](): Promise<void> {
        worker.postMessage('stop');
        await exited;
      },
    };
  };
}

export async function runTableThread(parent: MessagePort): Promise<never> {
  {
    await using server = await serveTable(z.string().optional().parse(workerData));
    const log = createLogger();
    // dynalite throws when it cannot serve a request, and that must not end the table for all.
    process.on('uncaughtException', (err) => log.error({ err }, 'the table left an error unhandled'));
    parent.postMessage(server.port);
    await once(parent, 'message');
  }
  // This ends only the thread.
  process.exit(0);
}
