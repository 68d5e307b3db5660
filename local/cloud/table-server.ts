// dynalite, serving on loopback in place of DynamoDB.
/// <reference path="./dynalite.d.ts" />
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import { crc32 } from 'node:zlib';
import dynalite from 'dynalite';
import { listen } from '../../lib/net/listen.ts';
import { Notifier } from '../../lib/runtime/tasks.ts';
import { LOOPBACK } from './config.ts';

const DRAIN_MS = 10_000;

export interface TableServer extends AsyncDisposable {
  readonly port: number;
}

/** Without a path, the table lives in memory. */
export type ServeTable = (path?: string) => Promise<TableServer>;

const besideDynalite = createRequire(createRequire(import.meta.url).resolve('dynalite'));

// dynalite sums every answer in JavaScript, which is a quarter of its work on a large query. zlib's sum is the same.
besideDynalite('buffer-crc32').unsigned = crc32;

// It ends an iterator with `return`, which Level's do not have. Each query would leave one open, with its buffers.
const { AbstractKeyIterator, AbstractValueIterator } = createRequire(besideDynalite.resolve('level'))('abstract-level');
for (const { prototype } of [AbstractKeyIterator, AbstractValueIterator]) prototype.return = prototype.close;

export const serveTable: ServeTable = async (path) => {
  const server = dynalite({ path, createTableMs: 0 });
  // Closing an idle connection just as it is reused would make the SDK repeat a conditional write.
  server.keepAliveTimeout = 0;
  const [serving, served] = [new Set<ServerResponse>(), new Notifier()];
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    // dynalite's own listener throws when a client goes away in mid-request.
    request.removeAllListeners('error');
    serving.add(response.on('close', () => serving.delete(response) && served.notify()));
  });
  const port = await listen(server, { host: LOOPBACK, port: 0 }, 'the table');
  return {
    port,
    async [Symbol.asyncDispose](): Promise<void> {
      // dynalite also throws, past any caller, if its store closes under a query.
      await served.until(() => serving.size === 0, undefined, DRAIN_MS);
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
};
