// Clients of an agent. They keep their place across the agent's death, as they would across its restart.
import { ZodError } from 'zod';
import type { KubeObject } from '../../lib/kube/object.ts';
import { hasStatus, StatusError } from '../../lib/kube/status.ts';
import { type Collection, drainList, listObjects, watchWindow } from '../../lib/kube/watch.ts';
import type { Transport } from '../../lib/net/http.ts';
import { Backoff, Scope, sleep } from '../../lib/runtime/tasks.ts';
import type { Audit } from './audit.ts';
import type { Report } from './findings.ts';

/** Far shorter than a real client's, so that watches are resumed in every state that a node can be in. */
const WATCH_MS = 30_000;
const PATIENCE_MS = 10_000;
const POLL_MS = 10_000;
const [EXPIRED, TOO_NEW] = [410, 504];
const HONEST_ERRORS = [EXPIRED, TOO_NEW, 429, 503];
const [ANY, LATEST] = ['0', ''];

export interface ReaderParts {
  readonly name: string;
  readonly transport: Transport;
  readonly collection: Collection;
  readonly audit: Pick<Audit, 'hear'>;
  readonly report: Report;
}

export class Reader {
  /** How often it was told to list again. */
  expiries = 0;
  /** For whoever has to find out why it is behind. */
  doing = 'has not begun';
  #version = ANY;
  #mustList = true;

  constructor(private readonly parts: ReaderParts) {}

  /** Lists and watches as client-go's reflector does. */
  async follow(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(200, 1000);
    while (!signal.aborted) {
      await this.#listAndWatch(signal).catch((error: unknown) => this.#recover(error));
      await backoff.wait(signal);
    }
  }

  /** Lists now and then, asking for any version or for the latest. */
  async poll(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#list(Math.random() < 0.5 ? ANY : LATEST, signal).catch((error: unknown) => this.#judge(error));
      await sleep(POLL_MS * (0.5 + Math.random()), signal);
    }
  }

  async #listAndWatch(signal: AbortSignal): Promise<void> {
    const { transport, collection, audit } = this.parts;
    this.doing = `has been ${this.#mustList ? 'listing' : 'watching'} from ${this.#version} since ${new Date().toISOString()}`;
    if (this.#mustList) this.#version = await this.#list(this.#version, signal);
    this.#mustList = false;
    const window = { after: this.#version, ms: WATCH_MS * (0.5 + Math.random()), slackMs: PATIENCE_MS };
    for await (const event of watchWindow(transport, collection, window, signal)) {
      audit.hear(event);
      this.#version = event.object.resourceVersion;
    }
  }

  async #list(least: string, signal: AbortSignal): Promise<string> {
    const { transport, collection, audit } = this.parts;
    using scope = new Scope(signal, PATIENCE_MS);
    const objects: KubeObject[] = [];
    const list = listObjects(
      transport,
      { ...collection, query: { resourceVersion: least || undefined } },
      scope.signal,
    );
    const { resourceVersion: version } = await drainList(list, (object) => objects.push(object));
    audit.hear({ type: 'LIST', objects, version, least });
    return version;
  }

  #recover(error: unknown): void {
    this.#judge(error);
    this.doing = `has just got ${error}`;
    if (!hasStatus(error, EXPIRED, TOO_NEW)) return;
    if (this.#mustList) this.#version = LATEST;
    else this.expiries++;
    this.#mustList = true;
  }

  /** Any other error is the connection's, as when the agent is off. */
  #judge(error: unknown): void {
    const isMalformed = error instanceof SyntaxError || error instanceof ZodError;
    if (!isMalformed && (!(error instanceof StatusError) || HONEST_ERRORS.includes(error.code))) return;
    this.parts.report({ wrong: 'refused', detail: `${this.parts.name} got ${error}` });
  }
}
