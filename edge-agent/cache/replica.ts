// This node's copy of the cluster's pool-scope data, in memory and on disk. It always matches a signed entry.
import type { KeyObject } from 'node:crypto';
import { readObject } from '../../lib/kube/object.ts';
import {
  ENDPOINT_SLICES,
  isSameResource,
  type Resource,
  type ResourceName,
  SERVICES,
} from '../../lib/kube/resources.ts';
import { applyEntry, type Entry } from '../../lib/protocol/feed/entry.ts';
import { encodeOutline, rebuildSnapshot, type Snapshot } from '../../lib/protocol/feed/snapshot.ts';
import type { FeedCollection } from '../../lib/protocol/feed/state.ts';
import { monotonicNow, Notifier, sleep } from '../../lib/runtime/tasks.ts';
import { History } from './history.ts';
import { FEED_OBJECT_PREFIX } from './keys.ts';
import { packObject, unpackObject } from './packing.ts';
import { reclaim } from './reclaim.ts';
import type { Store } from './store.ts';

const OUTLINE_KEY = 'feed/outline';
/** How long watchers have to work through a burst that nothing follows. */
const QUIET_MS = 20_000;

export interface ReplicaCollection extends FeedCollection {
  /** Replaced by a new one when the chain of events breaks. */
  readonly history: History;
}

function storeKey(collection: number, key: string): string {
  return `${FEED_OBJECT_PREFIX}${collection}/${key}`;
}

function* storedObjects(snapshot: Snapshot | undefined): Generator<[key: string, json: Buffer]> {
  for (const [collection, { objects }] of snapshot?.state.collections.entries() ?? []) {
    for (const { key, json } of objects.values()) yield [storeKey(collection, key), json];
  }
}

export class Replica {
  readonly changed = new Notifier();
  #snapshot: Snapshot | undefined;
  #histories: History[] = [];
  /** What the store has, while it is left behind because it cannot be written. */
  #leftInStore: Map<string, Buffer> | undefined;

  constructor(private readonly store: Store) {}

  /** Undefined until the first snapshot. */
  get snapshot(): Snapshot | undefined {
    return this.#snapshot;
  }

  get seq(): number | undefined {
    return this.#snapshot?.entry.seq;
  }

  /** What is pool-scope in this cluster. */
  get resources(): readonly Resource[] {
    return this.#snapshot?.state.resources ?? [SERVICES, ENDPOINT_SLICES];
  }

  collection(resource: ResourceName): ReplicaCollection | undefined {
    const index = this.resources.findIndex((held) => isSameResource(held, resource));
    const history = this.#histories[index];
    return this.#snapshot && history && { ...this.#snapshot.state.collection(index), history };
  }

  /** Takes up what the last run left, unless any of it is missing or altered. */
  async load(clusterKey: KeyObject | undefined): Promise<void> {
    const outline = await this.store.get(OUTLINE_KEY);
    try {
      if (outline && clusterKey) {
        const snapshot = await rebuildSnapshot(outline, clusterKey, async (state) => {
          for (const [key, stored] of await this.store.entries(FEED_OBJECT_PREFIX)) {
            const collection = Number.parseInt(key, 10);
            state.apply({ collection, object: readObject(unpackObject(stored)), deleted: false });
          }
        });
        return this.#hold(snapshot);
      }
    } catch (error) {
      this.store.reportDamage(OUTLINE_KEY, error);
    }
    for (const key of await this.store.keys('feed/')) this.store.delete(`feed/${key}`);
  }

  /** Lets go of old events even if no other comes after them. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const since = monotonicNow();
      await sleep(QUIET_MS, signal);
      for (const history of this.#histories) history.trim(since);
    }
  }

  /** Throws, and changes nothing, if the entry does not follow from what is here. */
  apply(entry: Entry): void {
    if (!this.#snapshot) throw new Error('there is no replica to apply an entry to');
    const { state } = this.#snapshot;
    const now = monotonicNow();
    if (!this.store.isWritable) this.#leftInStore ??= new Map(storedObjects(this.#snapshot));
    const changes = applyEntry(state, entry);
    for (const change of changes) this.#histories[change.collection]?.add(change, now);
    for (const { collection, version } of entry.relisted) this.#histories[collection] = new History(version);
    this.#snapshot = { state, entry };
    if (this.#leftInStore) {
      this.#saveWhole(this.#leftInStore, this.#snapshot);
    } else {
      for (const { collection, object, deleted } of changes) {
        this.store.put(storeKey(collection, object.key), deleted ? undefined : packObject(object.json));
      }
      this.store.put(OUTLINE_KEY, encodeOutline(this.#snapshot));
    }
    this.changed.notify();
    // By then the watchers have had their turn.
    setImmediate(() => reclaim.all());
  }

  /** With undefined, the replica is dropped. */
  replace(snapshot: Snapshot | undefined): void {
    this.#saveWhole(this.#leftInStore ?? new Map(storedObjects(this.#snapshot)), snapshot);
    this.#hold(snapshot);
  }

  /** Writes only what differs from `stored`. A full disk keeps that older replica, so that no changes pile up for it. */
  #saveWhole(stored: Map<string, Buffer>, snapshot: Snapshot | undefined): void {
    this.#leftInStore = snapshot && !this.store.isWritable ? stored : undefined;
    if (this.#leftInStore) return;
    for (const [key, json] of storedObjects(snapshot)) {
      if (!stored.get(key)?.equals(json)) this.store.put(key, packObject(json));
      stored.delete(key);
    }
    for (const key of stored.keys()) this.store.delete(key);
    this.store.put(OUTLINE_KEY, snapshot && encodeOutline(snapshot));
  }

  #hold(snapshot: Snapshot | undefined): void {
    // A collection that has not moved keeps its history, and so its watchers.
    this.#histories = (snapshot?.state.collections ?? []).map(({ resource, version }) => {
      const held = this.collection(resource);
      return held?.version === version ? held.history : new History(version);
    });
    this.#snapshot = snapshot;
    this.changed.notify();
  }
}
