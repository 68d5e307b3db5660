// The cluster's Services, which stages take as input. They are the replica's; while that is stale and clients are
// passed through, the agent watches them itself, so that filters go on reacting.
import type { KubeObject } from '../../lib/kube/object.ts';
import { SERVICES } from '../../lib/kube/resources.ts';
import { hasStatus } from '../../lib/kube/status.ts';
import { drainList, listObjects, watchWindow } from '../../lib/kube/watch.ts';
import { Backoff, Notifier, Scope } from '../../lib/runtime/tasks.ts';
import type { Freshness } from '../cache/freshness.ts';
import type { Replica } from '../cache/replica.ts';
import { KUBELET } from '../proxy/caller.ts';
import type { FeedWait } from '../proxy/feed-wait.ts';
import type { Upstream } from '../proxy/upstream.ts';

const WINDOW = { ms: 30 * 60_000, slackMs: 60_000 };

export class CurrentServices {
  readonly changed = new Notifier();
  /** Ahead of the replica. A version of undefined calls for a new list. */
  #own: { readonly objects: Map<string, KubeObject>; version: string | undefined } | undefined;

  constructor(
    private readonly replica: Replica,
    private readonly freshness: Freshness,
    private readonly upstream: Upstream,
    private readonly feedWait: FeedWait,
  ) {}

  /** Undefined until they have been had from somewhere. */
  get objects(): ReadonlyMap<string, KubeObject> | undefined {
    return this.#own?.objects ?? this.replica.collection(SERVICES)?.objects;
  }

  /** `started` resolves when the replica has had its chance to turn fresh. */
  async run(started: Promise<void>, signal: AbortSignal): Promise<void> {
    const { replica, freshness, upstream } = this;
    replica.changed.subscribe(() => this.changed.notify(), signal);
    freshness.changed.subscribe(() => {
      if (freshness.isFresh) this.#own = undefined;
      this.changed.notify();
    }, signal);
    await started;
    const backoff = new Backoff(200, 30_000);
    while ((await freshness.changed.until(() => !freshness.isFresh, signal)) && !signal.aborted) {
      if (!upstream.reachable) backoff.reset();
      await upstream.changed.until(() => upstream.reachable, signal);
      await this.feedWait.untilOver(signal);
      await this.#follow(signal).catch((error: unknown) => {
        if (this.#own && hasStatus(error, 410)) this.#own.version = undefined;
      });
      await backoff.wait(signal);
    }
  }

  async #follow(signal: AbortSignal): Promise<void> {
    if (this.freshness.isFresh) return;
    using stale = new Scope(signal);
    this.freshness.changed.subscribe(() => stale.abort(), stale.signal);
    const send = this.upstream.transport(KUBELET);
    const held = this.replica.collection(SERVICES);
    this.#own ??= held && { objects: new Map(held.objects), version: held.version };
    if (this.#own?.version === undefined) {
      const objects = new Map<string, KubeObject>();
      const list = listObjects(send, { resource: SERVICES, query: { resourceVersion: 0 } }, stale.signal);
      const { resourceVersion } = await drainList(list, (object) => objects.set(object.key, object));
      stale.signal.throwIfAborted();
      this.#own = { objects, version: resourceVersion };
      this.changed.notify();
    }
    const own = this.#own;
    for await (const { type, object } of watchWindow(
      send,
      { resource: SERVICES },
      { ...WINDOW, after: own.version ?? '' },
      stale.signal,
    )) {
      own.version = object.resourceVersion;
      if (type === 'DELETED') own.objects.delete(object.key);
      else if (type !== 'BOOKMARK') own.objects.set(object.key, object);
      this.changed.notify();
    }
  }
}
