// This node's note, and those of the peers in sight. It exists before the node has enrolled.
import { isDeepStrictEqual } from 'node:util';
import { fitsInNote, type Note, type SectionName } from '../../../lib/protocol/notes/note.ts';
import type { Logger } from '../../../lib/runtime/log.ts';
import { Notifier } from '../../../lib/runtime/tasks.ts';

export class Notes {
  readonly ownChanged = new Notifier();
  /** When a peer's note has changed, or has gone with its peer. */
  readonly peersChanged = new Notifier();
  #own: Note = {};
  readonly #peers = new Map<string, Note>();

  constructor(private readonly log: Logger) {}

  get own(): Note {
    return this.#own;
  }

  /** By node. Each came from that peer itself, on a connection that is still open, so none is from before a restart. */
  get peers(): ReadonlyMap<string, Note> {
    return this.#peers;
  }

  /** Undefined takes the section away. Setting what is there already costs nothing. Nothing is kept over a restart. */
  set<Name extends SectionName>(name: Name, content: Note[Name]): void {
    const fits = content === undefined || fitsInNote(content);
    if (!fits) this.log.warn({ section: name }, 'left a section out of the note, because it is too large');
    const kept = fits ? content : undefined;
    if (isDeepStrictEqual(this.#own[name], kept)) return;
    this.#own = { ...this.#own, [name]: structuredClone(kept) };
    this.ownChanged.notify();
  }

  /** For the exchange between peers. Undefined says that the peer is lost. */
  hear(node: string, note: Note | undefined): void {
    if (isDeepStrictEqual(this.#peers.get(node), note)) return;
    if (note) this.#peers.set(node, note);
    else this.#peers.delete(node);
    this.peersChanged.notify();
  }
}
