// The port for Prometheus and for probes. No trouble with it ends the agent.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createSecureServer, Server as SecureServer } from 'node:https';
import { limitPerAddress, listen } from '../../lib/net/listen.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import type { Logger } from '../../lib/runtime/log.ts';
import { Backoff, sleep } from '../../lib/runtime/tasks.ts';
import { readPem } from '../host/config.ts';
import type { HealthFacts } from './health.ts';
import type { MetricsSettings } from './settings.ts';

export interface EndpointParts {
  readonly settings: MetricsSettings;
  readonly status: () => HealthFacts;
  readonly metrics: () => Promise<string>;
  /** Throws unless the agent answers on kubelet's port. */
  readonly probe: () => Promise<void>;
  readonly log: Logger;
}

const MAX_CONNECTIONS = 64;
const CONNECTIONS_PER_ADDRESS = 16;
/** A connection is kept from one scrape to the next, since a handshake may cross the uplink. */
const LIMITS = { keepAliveTimeout: 330_000, headersTimeout: 10_000, requestTimeout: 10_000, handshakeTimeout: 10_000 };
const REREAD_CERTIFICATE_MS = 3_600_000;

export class MetricsEndpoint {
  #warned: string | undefined;
  #probing: Promise<void> | undefined;

  constructor(private readonly parts: EndpointParts) {}

  async run(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(1000, 600_000);
    while (this.parts.settings.enabled && !signal.aborted) {
      await this.#serve(signal).catch((error: unknown) => this.#warn(messageOf(error)));
      await backoff.wait(signal);
    }
  }

  async #serve(signal: AbortSignal): Promise<void> {
    const tls = await this.#tls();
    const handle = (request: IncomingMessage, response: ServerResponse): void => void this.#answer(request, response);
    const server: Server = tls ? createSecureServer({ ...LIMITS, ...tls }, handle) : createServer(LIMITS, handle);
    server.maxConnections = MAX_CONNECTIONS;
    limitPerAddress(server, CONNECTIONS_PER_ADDRESS);
    await listen(server, this.parts.settings, 'metrics (metrics.port)');
    server.on('error', (error) => this.#warn(messageOf(error)));
    while (!signal.aborted) {
      await sleep(tls ? REREAD_CERTIFICATE_MS : Number.POSITIVE_INFINITY, signal);
      if (server instanceof SecureServer && !signal.aborted) {
        await this.#tls()
          .then((renewed) => renewed && server.setSecureContext(renewed))
          .catch((error: unknown) => this.#warn(messageOf(error)));
      }
    }
    server.close().closeAllConnections();
  }

  async #tls(): Promise<{ cert: string; key: string } | undefined> {
    const { certFile, keyFile } = this.parts.settings;
    if (!certFile || !keyFile) return undefined;
    return { cert: await readPem(certFile, 'metrics.certFile'), key: await readPem(keyFile, 'metrics.keyFile') };
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const { answer } = await import('./answers.ts');
      const parts = { ...this.parts, probe: () => this.#probe(), warn: (reason: string) => this.#warn(reason) };
      const { status, headers, body } = await answer(parts, request);
      response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...headers }).end(body);
    } catch (error) {
      this.#warn(messageOf(error));
      response.destroy();
    }
  }

  /** One at a time, so that a stranger's requests here cannot use up kubelet's connections. */
  #probe(): Promise<void> {
    this.#probing ??= this.parts.probe().finally(() => {
      this.#probing = undefined;
    });
    return this.#probing;
  }

  #warn(reason: string): void {
    if (reason !== this.#warned) this.parts.log.warn({ reason }, 'cannot serve metrics');
    this.#warned = reason;
  }
}
