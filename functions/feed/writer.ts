// Turns what a shift observes into entries: each is written to the log, and then published once.
import type { KeyObject } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { compareVersions, type KubeObject } from '../../lib/kube/object.ts';
import { ProtocolError } from '../../lib/protocol/envelope.ts';
import { ChangeEncoder } from '../../lib/protocol/feed/changes.ts';
import { applyEntry, type Entry, openEntry, sealEntry } from '../../lib/protocol/feed/entry.ts';
import { decodeSnapshot, encodeSnapshot, type Snapshot } from '../../lib/protocol/feed/snapshot.ts';
import { type AppliedChange, type Change, FeedState } from '../../lib/protocol/feed/state.ts';
import { encodeCloudMessage } from '../../lib/protocol/messages.ts';
import { feedTopic } from '../../lib/protocol/topics.ts';
import type { Platform } from '../platform/ports.ts';
import type { Cluster } from '../registry/items.ts';
import type { Listing, Observation } from './cluster-watch.ts';
import type { Feed, StoredBlob } from './items.ts';
import { type FeedLog, MAX_INLINE_BYTES } from './log.ts';
import { fingerprintOf, type ShiftLease } from './shift-lease.ts';

/** Of objects in one entry, which bounds what an agent does without a pause. */
const ENTRY_BYTES = 1024 * 1024;
const REPLAY_PAGE = 500;
/** An invocation may carry other clusters' feeds, which must go on while this one loads. */
const OBJECTS_AT_ONCE = 10;

export interface ShiftContext {
  readonly platform: Platform;
  readonly cluster: Cluster;
  readonly key: KeyObject;
  readonly log: FeedLog;
  readonly lease: ShiftLease;
}

function differences(state: FeedState, { collection, objects }: Listing): Change[] {
  const held = state.collection(collection).objects;
  const listed = new Set(objects.map(({ key }) => key));
  const gone = [...held.values()].filter(({ key }) => !listed.has(key));
  const changed = objects.filter(({ key, json }) => !held.get(key)?.json.equals(json));
  return [
    ...gone.map((object) => ({ collection, object, deleted: true })),
    ...changed.map((object) => ({ collection, object, deleted: false })),
  ];
}

export class FeedWriter implements Snapshot {
  readonly state: FeedState;
  entry: Entry;
  readonly #encoder: ChangeEncoder;
  #learnt = 0;

  private constructor(
    private readonly context: ShiftContext,
    { state, entry }: Snapshot,
  ) {
    this.state = state;
    this.entry = entry;
    this.#encoder = new ChangeEncoder((collection, key) => state.collection(collection).objects.get(key));
  }

  static async #over(context: ShiftContext, snapshot: Snapshot): Promise<FeedWriter> {
    const writer = new FeedWriter(context, snapshot);
    for (const [collection, { objects }] of snapshot.state.collections.entries()) {
      for (const object of objects.values()) await writer.#learn(collection, object);
    }
    return writer;
  }

  /** Goes on from the checkpoint and the log. Returns undefined if they do not lead to the log's end. */
  static async resume(context: ShiftContext, { checkpoint }: Partial<Feed>): Promise<FeedWriter | undefined> {
    if (!checkpoint) return undefined;
    try {
      const snapshot = await decodeSnapshot(await readBlob(context, checkpoint.blob), context.key);
      if (fingerprintOf(snapshot.state.resources) !== fingerprintOf(context.cluster.resources)) return undefined;
      const writer = await FeedWriter.#over(context, snapshot);
      const lastSeq = await context.log.lastSeq();
      await writer.#replay();
      if (writer.entry.seq < lastSeq) throw new ProtocolError(`the log lacks entry ${writer.entry.seq + 1}`);
      return writer;
    } catch (err) {
      if (!(err instanceof ProtocolError)) throw err;
      context.platform.log.warn({ cluster: context.cluster.name, err }, 'the checkpoint is of no use');
      return undefined;
    }
  }

  /** Starts the feed afresh from full lists. Every replica then needs the snapshot. */
  static async restart(context: ShiftContext, listings: readonly Listing[], listedAt: number): Promise<FeedWriter> {
    const { cluster, key, lease, log, platform } = context;
    const state = new FeedState(cluster.resources);
    for (const { collection, objects, version } of listings) {
      for (const object of objects) state.apply({ collection, object, deleted: false });
      state.setVersion(collection, version);
    }
    const digest = state.digest();
    for (;;) {
      const seq = (await log.lastSeq()) + 1;
      const entry = sealEntry({ seq, time: platform.now(), digest, changes: undefined, relisted: [] }, key);
      await lease.read();
      if (!(await log.append(entry))) continue;
      const writer = await FeedWriter.#over(context, { state, entry });
      const head = { seq, digest, confirmedAt: listedAt };
      await lease.record({ checkpoint: await writer.checkpoint(), head, cursors: undefined, error: undefined });
      await writer.#announce();
      return writer;
    }
  }

  /** Stores a snapshot of the state as it is at the call. */
  async checkpoint(): Promise<NonNullable<Feed['checkpoint']>> {
    const { seq } = this.entry;
    return { seq, blob: await this.context.log.putBlob('snapshot', await encodeSnapshot(this)) };
  }

  /** After a failure the writer is of no further use. */
  async write(observations: readonly Observation[]): Promise<void> {
    for (let rest = observations; rest.length > 0; ) {
      const versions = this.state.versions;
      const { entry, applied, used } = this.#draft(rest);
      if (entry && !(await this.context.log.append(entry))) {
        // The other shift of a handover wrote first. It saw the same events, so the next draft skips those.
        this.state.undo(applied, versions);
        await this.context.lease.read();
        const theirs = await this.#replay();
        if (theirs.some(({ relisted }) => relisted.length > 0)) throw new Error('the previous shift had to list again');
        continue;
      }
      rest = rest.slice(used);
      if (!entry) continue;
      this.entry = entry;
      await this.#announce();
    }
  }

  /** Applies the first observations to the state, and describes that as the next entry. */
  #draft(observations: readonly Observation[]): { entry?: Entry; applied: AppliedChange[]; used: number } {
    const applied: AppliedChange[] = [];
    const relisted: Listing[] = [];
    let bytes = 0;
    let used = 0;
    const apply = (change: Change): void => {
      this.#encoder.add(change);
      applied.push(this.state.apply(change));
      bytes += change.object.json.length;
    };
    for (const observation of observations) {
      used++;
      if ('objects' in observation) {
        differences(this.state, observation).forEach(apply);
        this.state.setVersion(observation.collection, observation.version);
        relisted.push(observation);
      } else if (this.#isNew(observation)) apply(observation);
      if (relisted.length > 0 || bytes >= ENTRY_BYTES) break;
    }
    if (applied.length === 0 && relisted.length === 0) return { applied, used };
    const content = {
      seq: this.entry.seq + 1,
      time: this.context.platform.now(),
      digest: this.state.digest(),
      changes: this.#encoder.finish(),
      relisted: relisted.map(({ collection, version }) => ({ collection, version })),
    };
    return { entry: sealEntry(content, this.context.key), applied, used };
  }

  #isNew({ collection, object }: Change): boolean {
    return compareVersions(object.resourceVersion, this.state.collection(collection).version) > 0;
  }

  async #learn(collection: number, object: KubeObject): Promise<void> {
    this.#encoder.learn(collection, object);
    if (++this.#learnt % OBJECTS_AT_ONCE === 0) await yieldToEventLoop();
  }

  async #replay(): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (;;) {
      const page = await this.context.log.after(this.entry.seq, REPLAY_PAGE);
      for (const logged of page) {
        const sealed = Buffer.isBuffer(logged.entry) ? logged.entry : await readBlob(this.context, logged.entry);
        const entry = openEntry(sealed, this.context.key);
        const applied = applyEntry(this.state, entry);
        this.entry = entry;
        entries.push(entry);
        for (const { collection, object } of applied) await this.#learn(collection, object);
      }
      if (page.length < REPLAY_PAGE) return entries;
    }
  }

  /** Only a hint: a leader that misses it finds the gap at the next entry, or in its next pulse. */
  async #announce(): Promise<void> {
    const { platform, cluster } = this.context;
    const { seq, sealed } = this.entry;
    const message =
      sealed.length <= MAX_INLINE_BYTES
        ? encodeCloudMessage({ type: 'entry' }, sealed)
        : encodeCloudMessage({ type: 'head', seq });
    await platform.publisher
      .publish(feedTopic({ fleet: platform.fleet, cluster: cluster.name }), message)
      .catch((err: unknown) => platform.log.warn({ cluster: cluster.name, seq, err }, 'could not publish an entry'));
  }
}

async function readBlob({ platform }: ShiftContext, { key }: StoredBlob): Promise<Buffer> {
  const content = await platform.blobs.get(key);
  if (!content) throw new ProtocolError(`the blob ${key} is missing`);
  return content;
}
