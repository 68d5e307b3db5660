// Pool-scope data on this node. That is the replica, unless the feed failed before the link did: what a caller was
// then passed through for is newer, and it must not be taken back in time.
import { compareVersions, type KubeObject } from '../../../lib/kube/object.ts';
import type { ObjectList } from '../../../lib/kube/watch.ts';
import type { Notifier } from '../../../lib/runtime/tasks.ts';
import type { CacheSource } from './cache-source.ts';
import type { Read } from './read.ts';
import type { ReplicaSource } from './replica-source.ts';
import type { LocalSource, Source, SourceEvent } from './source.ts';

export class PoolSource implements LocalSource {
  readonly changed: readonly Notifier[];
  #last: LocalSource;

  constructor(
    private readonly replica: ReplicaSource,
    private readonly cache: CacheSource,
  ) {
    this.changed = replica.changed;
    this.#last = replica;
  }

  get name(): Source['name'] {
    return this.#last.name;
  }

  get ageMs(): number {
    return this.#last.ageMs;
  }

  has(read: Read): boolean {
    return this.replica.has(read) || this.cache.has(read);
  }

  isCurrent(read: Read): boolean {
    return this.replica.isCurrent(read);
  }

  async get(read: Read, signal: AbortSignal): Promise<KubeObject> {
    return (await this.#newer(read)).get(read, signal);
  }

  async *list(read: Read, signal: AbortSignal): ObjectList {
    return yield* (await this.#newer(read)).list(read, signal);
  }

  /** A watcher that the replica has reached must not be shown what its identity has since listed upstream. */
  async objectsAt(read: Read, version: string, signal: AbortSignal): Promise<Iterable<KubeObject>> {
    const isAhead = compareVersions(version, this.replica.versionOf(read) ?? '') > 0;
    const source: LocalSource = isAhead ? await this.#newer(read) : this.replica;
    return source.objectsAt(read, version, signal);
  }

  /** Only the replica can move on without the API server, and a watcher that is ahead of it simply waits. */
  changes(read: Read, after: string, signal: AbortSignal): AsyncGenerator<SourceEvent> {
    return (this.replica.has(read) ? this.replica : this.cache).changes(read, after, signal);
  }

  async #newer(read: Read): Promise<LocalSource> {
    const version = this.replica.versionOf(read);
    // A remembered refusal has no version to compare.
    const found = this.replica.isFresh ? undefined : await this.cache.lookUp(read).catch(() => undefined);
    this.#last = found && compareVersions(found.meta.floor, version ?? '') > 0 ? this.cache : this.replica;
    return this.#last;
  }
}
