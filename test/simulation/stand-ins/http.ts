// For lib/net/http.ts. Each request has a connection of its own.
import type { HttpRequest } from '../../../lib/net/http.ts';
import type { Part, Request } from '../engine/network.ts';
import { world } from '../engine/world.ts';

export * from '../../../lib/net/http.ts';

/** As much of a stream as the product uses. */
class Body {
  readonly #parts: Part[] = [];
  #wake = (): void => {};

  constructor(private readonly signal: AbortSignal) {}

  push(part?: Part): void {
    if (part) this.#parts.push(part);
    this.#wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    for (;;) {
      this.signal.throwIfAborted();
      const part = this.#parts.shift();
      if (part?.chunk) yield part.chunk;
      if (part && !part.more) return;
      if (!part) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    }
  }

  async *map(change: (chunk: Buffer) => Buffer): AsyncGenerator<Buffer> {
    for await (const chunk of this) yield change(chunk);
  }
}

export class HttpOrigin {
  constructor(private readonly url: URL) {}

  readonly send = ({ method, path, body: sent, signal }: HttpRequest & { readonly body?: Buffer }) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const { network, current, director } = world;
      const { host } = this.url;
      const body = new Body(signal);
      signal.addEventListener('abort', () => {
        reject(signal.reason);
        body.push();
      });
      const back = network.pipe<Part>(host, current, (part) => {
        body.push(part);
        resolve({ status: part.status, headers: {}, body });
      });
      // What is on its way when its sender gives up or dies still arrives, but nothing is sent again after that.
      const sentAt = world.now;
      const serve = (request: Request): void => {
        const isAbandoned = (signal.aborted || !current.isAlive) && world.now - sentAt > 1000;
        if (!isAbandoned) network.origins.get(host)?.(request, (part) => back.send(part));
      };
      network.pipe(current.host, director, serve, host).send({ method, url: new URL(path, this.url), body: sent });
    });

  [Symbol.dispose](): void {}
}
