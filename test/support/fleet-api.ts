// Raw requests and watches, for an agent and the API server alike, so that their answers can be compared.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { KubeClient, type KubeConnection, type Query, requireSuccess, withQuery } from '../../lib/kube/client.ts';
import type { HttpResponse } from '../../lib/net/http.ts';
import { Scope } from '../../lib/runtime/tasks.ts';

const ANSWER_MS = 60_000;

/** An object, a list, a table or a `Status`. No field is dropped. */
export const objectSchema = z.looseObject({
  kind: z.string().optional(),
  code: z.number().optional(),
  metadata: z.looseObject({
    name: z.string().optional(),
    namespace: z.string().optional(),
    resourceVersion: z.string().optional(),
    continue: z.string().optional(),
    labels: z.record(z.string(), z.string()).optional(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
});
export type ApiObject = z.infer<typeof objectSchema>;

const eventSchema = z.object({ type: z.string(), object: objectSchema });
export type ApiEvent = z.infer<typeof eventSchema>;

/** The one way in which an agent's objects may differ from the API server's. */
function parseLessManagedFields(text: string): unknown {
  return JSON.parse(text, (name, value) => (name === 'managedFields' ? undefined : value));
}

export function keyOf({ metadata: { namespace, name } }: ApiObject): string {
  return [namespace, name].filter(Boolean).join('/');
}

export class Answer {
  constructor(
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    readonly body: Buffer,
  ) {}

  /** Undefined unless the agent's read pipeline made the answer. */
  get source(): string | undefined {
    return this.headers['rockpool-source']?.toString();
  }

  /** Less `managedFields`. */
  get json(): ApiObject {
    return objectSchema.parse(parseLessManagedFields(this.body.toString()));
  }

  /** Throws unless the answer is a list. */
  get items(): ApiObject[] {
    if (this.status !== 200) throw new Error(`the answer is ${this.status}: ${this.body}`);
    return z.object({ items: z.array(objectSchema) }).parse(this.json).items;
  }

  get names(): string[] {
    return this.items.map(({ metadata }) => metadata.name ?? '');
  }

  get version(): string {
    if (this.status >= 300) throw new Error(`the answer is ${this.status}: ${this.body}`);
    return z.string().parse(this.json.metadata.resourceVersion);
  }
}

/** Gives a watch's events less `managedFields`, and throws if the stream breaks. */
export async function* eventsIn(body: Readable): AsyncGenerator<ApiEvent> {
  for await (const line of createInterface({ input: body })) yield eventSchema.parse(parseLessManagedFields(line));
}

/** One watch request, whose events pile up as they arrive. */
export class Watch implements Disposable {
  readonly events: ApiEvent[] = [];
  readonly source: string | undefined;
  readonly ended: Promise<void>;
  isOpen = true;

  constructor(private readonly response: HttpResponse) {
    this.source = response.headers['rockpool-source']?.toString();
    this.ended = this.#read();
  }

  /** Such as `ADDED web`, without the bookmarks. */
  get story(): string[] {
    return this.changes.map(({ type, object }) => `${type} ${object.metadata.name ?? object.code}`);
  }

  get changes(): ApiEvent[] {
    return this.events.filter(({ type }) => type !== 'BOOKMARK');
  }

  [Symbol.dispose](): void {
    this.response.body.destroy();
  }

  async #read(): Promise<void> {
    try {
      for await (const event of eventsIn(this.response.body)) this.events.push(event);
    } catch (error) {
      if (!this.response.body.destroyed) throw error;
    } finally {
      this.isOpen = false;
    }
  }
}

export interface ApiRequest {
  readonly query?: Query;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: Buffer | Readable;
}

/** One identity at one server. Disposing of it ends its watches. */
export class Api implements Disposable {
  /** For calls that should simply succeed. */
  readonly client: KubeClient;
  readonly #lifetime = new Scope();

  constructor(readonly connection: KubeConnection) {
    this.client = KubeClient.connect(connection, 'rockpool-test');
  }

  /** Resolves with the headers, and leaves the body unread. */
  open(method: string, path: string, request: ApiRequest = {}, signal = this.#lifetime.signal): Promise<HttpResponse> {
    const headers = { accept: 'application/json', ...request.headers };
    return this.client.transport({ method, path: withQuery(path, request.query), headers, body: request.body, signal });
  }

  async send(method: string, path: string, request?: ApiRequest): Promise<Answer> {
    using scope = new Scope(this.#lifetime.signal, ANSWER_MS);
    const { status, headers, body } = await this.open(method, path, request, scope.signal);
    return new Answer(status, headers, await buffer(body));
  }

  get(path: string, query?: Query, headers?: OutgoingHttpHeaders): Promise<Answer> {
    return this.send('GET', path, { query, headers });
  }

  /** Lists as an informer starts: at any version, which an agent answers from its replica. */
  list(path: string, query?: Query, headers?: OutgoingHttpHeaders): Promise<Answer> {
    return this.get(path, { resourceVersion: 0, ...query }, headers);
  }

  /** Throws the `Status` of a watch that is refused. */
  async watch(path: string, query?: Query, headers?: OutgoingHttpHeaders): Promise<Watch> {
    return new Watch(await requireSuccess(await this.open('GET', path, { query: { watch: true, ...query }, headers })));
  }

  [Symbol.dispose](): void {
    this.#lifetime.abort();
    this.client[Symbol.dispose]();
  }
}
