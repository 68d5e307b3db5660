// A feed's whole state in one blob. It is not signed itself: it carries the entry whose digest it must match, so
// any agent can make one for a peer, and none can alter it.
import type { KeyObject } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { z } from 'zod';
import { resourceSchema } from '../../kube/resources.ts';
import { joinParts, MAX_HEADER_BYTES, ProtocolError, parseJson, splitParts } from '../envelope.ts';
import { ChangeEncoder, decodeChanges, expandChanges } from './changes.ts';
import { type Entry, FEED_FORMAT, openEntry } from './entry.ts';
import { FeedState } from './state.ts';

export const MAX_SNAPSHOT_BYTES = 64 * 1024 * 1024;
/** No shift has the memory for more, and a snapshot is only known to be genuine once it has been expanded. */
const MAX_STATE_BYTES = 512 * 1024 * 1024;
const MAX_OBJECTS = 1_000_000;
/** A run, and the largest object at its end. */
const MAX_RUN_BYTES = 20 * 1024 * 1024;

/** Objects are encoded this much at a time, with other work let in between. */
const RUN_BYTES = 256 * 1024;
/** Nothing makes a peer keep to that. */
const OBJECTS_AT_ONCE = 2000;

/** A state, and the entry that led to it. */
export interface Snapshot {
  readonly state: FeedState;
  readonly entry: Entry;
}

const manifestSchema = z.object({
  format: z.literal(FEED_FORMAT, { error: `this release reads snapshots of format ${FEED_FORMAT}` }),
  resources: z.array(resourceSchema),
  versions: z.array(z.string()),
});

/** All of a snapshot but its objects: the first two parts of its blob, and what a store keeps beside the objects. */
export function encodeOutline({ state, entry }: Snapshot): Buffer {
  const manifest = { format: FEED_FORMAT, resources: state.resources, versions: state.versions };
  return joinParts([Buffer.from(JSON.stringify(manifest)), entry.sealed]);
}

/** Lets `fill` put the objects into an outline, and checks the result against the signed digest. */
export async function rebuildSnapshot(
  bytes: Buffer,
  clusterKey: KeyObject,
  fill: (state: FeedState, rest: readonly Buffer[]) => Promise<void>,
): Promise<Snapshot> {
  const [manifest, sealed, ...rest] = splitParts(bytes);
  if (!manifest || !sealed) throw new ProtocolError('the snapshot is incomplete');
  if (manifest.length > MAX_HEADER_BYTES)
    throw new ProtocolError(`the snapshot's manifest is over ${MAX_HEADER_BYTES} bytes`);
  const { resources, versions } = parseJson(manifest, manifestSchema);
  const entry = openEntry(sealed, clusterKey);
  const state = new FeedState(resources);
  await fill(state, rest);
  for (const [collection, version] of versions.entries()) state.setVersion(collection, version);
  if (state.digest() !== entry.digest) throw new ProtocolError(`the snapshot does not match entry ${entry.seq}`);
  return { state, entry };
}

/** The state may change as soon as this has been called. */
export async function encodeSnapshot(snapshot: Snapshot): Promise<Buffer> {
  const outline = encodeOutline(snapshot);
  const frozen = snapshot.state.collections.map(({ objects }) => new Map(objects));
  const written = frozen.map(() => new Set<string>());
  const encoder = new ChangeEncoder((index, key) => (written[index]?.has(key) ? frozen[index]?.get(key) : undefined));
  const runs: Buffer[] = [];
  let runBytes = 0;
  for (const [collection, objects] of frozen.entries()) {
    for (const object of objects.values()) {
      encoder.add({ collection, object, deleted: false });
      written[collection]?.add(object.key);
      runBytes += object.json.length;
      if (runBytes < RUN_BYTES) continue;
      runs.push(encoder.finish());
      runBytes = 0;
      await yieldToEventLoop();
    }
  }
  return Buffer.concat([outline, joinParts([...runs, encoder.finish()])]);
}

export function decodeSnapshot(bytes: Buffer, clusterKey: KeyObject): Promise<Snapshot> {
  return rebuildSnapshot(bytes, clusterKey, async (state, runs) => {
    const used = { encoded: 0, decoded: 0, objects: 0 };
    const checkSize = (size: number): void => {
      if (size > MAX_STATE_BYTES) throw new ProtocolError(`the snapshot expands past ${MAX_STATE_BYTES} bytes`);
    };
    for (const run of runs) {
      const changes = expandChanges(run, MAX_RUN_BYTES);
      used.encoded += changes.length;
      checkSize(used.encoded);
      // No object of a snapshot has an earlier self, so it has one base at most.
      for (const change of decodeChanges(changes, state, 1)) {
        used.decoded += change.object.json.length;
        checkSize(used.decoded);
        if (++used.objects > MAX_OBJECTS) throw new ProtocolError(`the snapshot has over ${MAX_OBJECTS} objects`);
        state.apply(change);
        if (used.objects % OBJECTS_AT_ONCE === 0) await yieldToEventLoop();
      }
      await yieldToEventLoop();
    }
  });
}
