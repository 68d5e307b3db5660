// One numbered, signed step of a cluster's feed.
import type { KeyObject } from 'node:crypto';
import { PbfReader, PbfWriter } from 'pbf';
import { messageOf } from '../../runtime/errors.ts';
import { ProtocolError } from '../envelope.ts';
import { seal, unseal } from '../signatures.ts';
import { decodeChanges, expandChanges } from './changes.ts';
import type { AppliedChange, FeedState } from './state.ts';

export const FEED_FORMAT = 1;
const MAX_EXPANDED_BYTES = 256 * 1024 * 1024;

export interface EntryContent {
  readonly seq: number;
  /** The cloud's time when it was written. */
  readonly time: number;
  /** Of the whole state after this entry. So the entry also vouches for a snapshot, whoever made that. */
  readonly digest: string;
  /** Absent when the feed starts afresh here, and only a snapshot leads to it. */
  readonly changes: Uint8Array | undefined;
  /** Collections whose watch broke off. Their changes are a difference between lists, not the events as they were. */
  readonly relisted: readonly { readonly collection: number; readonly version: string }[];
}

export interface Entry extends EntryContent {
  readonly sealed: Buffer;
}

// Protocol buffer field numbers.
const [FORMAT, SEQ, TIME, DIGEST, CHANGES, RELISTED] = [1, 2, 3, 4, 5, 6];

export function sealEntry(content: EntryContent, clusterKey: KeyObject): Entry {
  const writer = new PbfWriter();
  writer.writeVarintField(FORMAT, FEED_FORMAT);
  writer.writeVarintField(SEQ, content.seq);
  writer.writeVarintField(TIME, content.time);
  writer.writeBytesField(DIGEST, Buffer.from(content.digest, 'base64url'));
  if (content.changes) writer.writeBytesField(CHANGES, content.changes);
  for (const { collection, version } of content.relisted) writer.writeStringField(RELISTED, `${collection}@${version}`);
  return { ...content, sealed: seal('feed', writer.finish(), clusterKey) };
}

function readContent(reader: PbfReader): EntryContent {
  const format = reader.nextField() === FORMAT ? reader.readVarint() : 0;
  if (format !== FEED_FORMAT) {
    throw new ProtocolError(`the feed has format ${format}, and this release reads ${FEED_FORMAT}. Upgrade the agent`);
  }
  let [seq, time, digest] = [0, 0, ''];
  let changes: Uint8Array | undefined;
  const relisted: { collection: number; version: string }[] = [];
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === SEQ) seq = reader.readVarint();
    else if (field === TIME) time = reader.readVarint();
    else if (field === DIGEST) digest = Buffer.from(reader.readBytes()).toString('base64url');
    else if (field === CHANGES) changes = reader.readBytes();
    else if (field === RELISTED) {
      const [collection, version = ''] = reader.readString().split('@');
      relisted.push({ collection: Number(collection), version });
    }
  }
  return { seq, time, digest, changes, relisted };
}

export function openEntry(sealed: Buffer, clusterKey: KeyObject): Entry {
  try {
    return { ...readContent(new PbfReader(unseal('feed', sealed, clusterKey))), sealed };
  } catch (error) {
    throw error instanceof ProtocolError ? error : new ProtocolError(`a feed entry is malformed: ${messageOf(error)}`);
  }
}

/** Applies the entry that follows the state, whole or not at all. */
export function applyEntry(state: FeedState, entry: Entry): AppliedChange[] {
  if (!entry.changes) throw new ProtocolError(`the feed starts afresh at entry ${entry.seq}`);
  const changes = expandChanges(entry.changes, MAX_EXPANDED_BYTES);
  const versions = state.versions;
  const applied: AppliedChange[] = [];
  try {
    for (const change of decodeChanges(changes, state)) applied.push(state.apply(change));
    for (const { collection, version } of entry.relisted) state.setVersion(collection, version);
    if (state.digest() !== entry.digest) throw new ProtocolError(`entry ${entry.seq} does not follow from this state`);
    return applied;
  } catch (error) {
    state.undo(applied, versions);
    throw error;
  }
}
