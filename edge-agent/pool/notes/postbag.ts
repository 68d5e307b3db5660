// The latest note and reading of each member, and which of them the cloud has yet to get from this node.
import { firstBatch } from '../../../lib/protocol/notes/messages.ts';
import type { Statement } from '../../../lib/protocol/notes/statements.ts';
import { Notifier } from '../../../lib/runtime/tasks.ts';

interface Letter {
  readonly node: string;
  readonly kind: Statement['kind'];
  readonly sealed: Buffer;
  isOwed: boolean;
}

export class Postbag {
  readonly changed = new Notifier();
  /** In the order in which they came, so that a member with much to say cannot keep another's waiting. */
  readonly #letters = new Map<string, Letter>();

  put({ node, kind, tick }: Pick<Statement, 'node' | 'kind' | 'tick'>, sealed: Buffer): void {
    const key = `${kind} ${node}`;
    if (this.#letters.get(key)?.sealed.equals(sealed)) return;
    this.#letters.delete(key);
    this.#letters.set(key, { node, kind, sealed, isOwed: tick > 0 });
    this.changed.notify();
  }

  from(node: string): Buffer[] {
    return [...this.#letters.values()].filter((letter) => letter.node === node).map(({ sealed }) => sealed);
  }

  /** One message's worth, from the nodes that this one speaks for. */
  owed(speaksFor: (node: string) => boolean): Buffer[] {
    const letters = [...this.#letters.values()].filter(({ node, isOwed }) => isOwed && speaksFor(node));
    return firstBatch(letters.map(({ sealed }) => sealed));
  }

  /** `lacks` names the members whose notes the cloud wants again. */
  delivered(batch: readonly Buffer[], lacks: readonly string[] = []): void {
    for (const letter of this.#letters.values()) {
      if (batch.includes(letter.sealed)) letter.isOwed = false;
      else if (letter.kind === 'note' && lacks.includes(letter.node)) letter.isOwed = true;
    }
  }

  keepOnly(nodes: readonly string[]): void {
    for (const [key, { node }] of this.#letters) if (!nodes.includes(node)) this.#letters.delete(key);
  }
}
