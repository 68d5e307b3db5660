// How the cloud's functions read a pool's notes.
import { z } from 'zod';
import { type Note, noteSchema } from '../../lib/protocol/notes/note.ts';
import type { Member } from '../../lib/protocol/roster.ts';
import { boardSchema, type PoolNotes, unpack } from './items.ts';

const quickBoardSchema = z.compile(boardSchema);

/** Times are by the cloud's clock, and are never later than the truth. */
export interface NodeNote {
  /** Members that say the same share one object. */
  readonly note: Note;
  /** When the node wrote it: at its last change, or when the agent last started. */
  readonly writtenAt: number;
  /** When the node last signed that it still holds. A node in touch does so every `timing.reading`. */
  readonly confirmedAt: number;
  /** How old the node's replica was at its last reading. */
  readonly feedLagMs?: number;
}

/** Most of a fleet's pools say the same, so a reader of many keeps the notes that it has parsed, by their text. */
export type ParsedNotes = Map<string, Note>;

/** By node. A member is missing until its first note, and a former member is left out. */
export function notesOf(
  pool: { readonly members: readonly Pick<Member, 'device' | 'node'>[] },
  stored: Pick<PoolNotes, 'board'> | undefined,
  parsed: ParsedNotes = new Map(),
): Map<string, NodeNote> {
  const found = new Map<string, NodeNote>();
  if (!stored) return found;
  const { texts, members } = unpack(stored.board, quickBoardSchema);
  const notes = texts.map((text) => {
    const note = parsed.get(text) ?? noteSchema.parse(JSON.parse(text));
    parsed.set(text, note);
    return note;
  });
  const names = new Map(pool.members.map(({ device, node }) => [device, node]));
  for (const { device, text, tick, confirmedAt, feedLagMs } of members) {
    const [node, note] = [names.get(device), notes[text]];
    if (node && note) found.set(node, { note, writtenAt: tick, confirmedAt, feedLagMs });
  }
  return found;
}
