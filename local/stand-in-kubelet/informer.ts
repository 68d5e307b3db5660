// Keeps a copy of a collection by listing it and then watching it, with kubelet's own queries.
import type { z } from 'zod';
import type { KubeObject } from '../../lib/kube/object.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import { hasStatus, StatusError } from '../../lib/kube/status.ts';
import { drainList, listObjects, watchWindow } from '../../lib/kube/watch.ts';
import { messageOf } from '../../lib/runtime/errors.ts';
import { Backoff, monotonicNow, Notifier, Scope } from '../../lib/runtime/tasks.ts';
import type { Context } from './context.ts';

const LIST_TIMEOUT_MS = 60_000;

export class Informer<T> {
  readonly changes = new Notifier();
  #objects = new Map<string, T>();

  constructor(
    private readonly context: Context,
    private readonly resource: Resource,
    private readonly fieldSelector: string,
    private readonly schema: z.ZodType<T>,
    private readonly namespace?: string,
  ) {}

  get objects(): T[] {
    return [...this.#objects.values()];
  }

  async run(): Promise<void> {
    const { config, log, signal } = this.context;
    const backoff = new Backoff(200, config.graceSeconds * 200);
    let cursor: string | undefined;
    while (!signal.aborted) {
      const startedAt = monotonicNow();
      try {
        cursor ??= await this.#list();
        for await (const resourceVersion of this.#watch(cursor)) cursor = resourceVersion;
      } catch (error) {
        // An agent that is away or offline has said nothing against the cursor.
        if (error instanceof StatusError && !hasStatus(error, 429, 503)) cursor = undefined;
        if (!signal.aborted) log.info({ resource: this.resource.plural, error: messageOf(error) }, 'watch broke');
      }
      if (monotonicNow() - startedAt > 1000) backoff.reset();
      await backoff.wait(signal);
    }
  }

  async #list(): Promise<string> {
    const { resource, namespace, fieldSelector, context } = this;
    using scope = new Scope(context.signal, LIST_TIMEOUT_MS);
    const objects = new Map<string, T>();
    let next: string | undefined;
    for (;;) {
      const query = { fieldSelector, limit: 500, resourceVersion: next ? undefined : '0', continue: next };
      const list = listObjects(context.client.transport, { resource, namespace, query }, scope.signal);
      const page = await drainList(list, (object) => objects.set(object.key, this.#parse(object)));
      next = page.continue || undefined;
      if (next) continue;
      this.#objects = objects;
      this.changes.notify();
      return page.resourceVersion;
    }
  }

  /** Applies each event, and yields its resource version. */
  async *#watch(after: string): AsyncGenerator<string> {
    const { client, config, signal } = this.context;
    const collection = {
      resource: this.resource,
      namespace: this.namespace,
      query: { fieldSelector: this.fieldSelector },
    };
    // Five to ten minutes at the default grace period.
    const window = { after, ms: config.graceSeconds * 6000 * (1 + Math.random()), slackMs: 10_000 };
    for await (const { type, object } of watchWindow(client.transport, collection, window, signal)) {
      if (type === 'DELETED') this.#objects.delete(object.key);
      else if (type !== 'BOOKMARK') this.#objects.set(object.key, this.#parse(object));
      this.changes.notify();
      yield object.resourceVersion;
    }
  }

  #parse({ json }: KubeObject): T {
    return this.schema.parse(JSON.parse(json.toString()));
  }
}
