// What a batch of genuine statements changes in a pool's item. The order in which they come makes no difference.
import { isLater } from '../../lib/protocol/beat.ts';
import type { NoteStatement, Reading, Statement } from '../../lib/protocol/notes/statements.ts';
import type { Pool } from '../registry/items.ts';
import { withBudgetJudged } from '../usage/budget.ts';
import { extend, NO_HISTORY } from '../usage/history.ts';
import { enter, ledgerSchema } from '../usage/ledger.ts';
import type { Stretch } from '../usage/series.ts';
import { type Board, boardSchema, historySchema, type PoolNotes, pack, unpack } from './items.ts';

/** A statement, and the member whose signature it bears. */
export interface Attested {
  readonly device: string;
  readonly statement: Statement;
}

export interface Absorbed {
  /** Undefined if there is nothing to write. */
  readonly next: PoolNotes | undefined;
  /** The nodes whose readings speak of a note that has not come. */
  readonly lacks: string[];
}

type Pinned = Omit<Board['members'][number], 'device' | 'text'> & { readonly text: string };

/** How long a former member's account is kept. */
const FORGET_MS = 3_600_000;

const NO_BOARD: Board = { texts: [], members: [] };

function blank({ createdAt }: Pool): PoolNotes {
  return { createdAt, board: pack(NO_BOARD), ledger: pack({}), history: pack(NO_HISTORY) };
}

function boardOf(pinned: ReadonlyMap<string, Pinned>): Board {
  const texts = [...new Set([...pinned.values()].map(({ text }) => text))];
  return { texts, members: [...pinned].map(([device, pin]) => ({ ...pin, device, text: texts.indexOf(pin.text) })) };
}

function withNote(held: Pinned | undefined, { tick, count, sections }: NoteStatement): Pinned | undefined {
  if (!isLater({ tick, count }, held)) return undefined;
  return { ...held, tick, count, text: JSON.stringify(sections), confirmedAt: tick };
}

/** A reading vouches only for the note that it names, so a leader that holds back a newer one cannot hide its age. */
function withReading(held: Pinned, { tick, note, feedLagMs }: Reading): Pinned {
  const confirms = note.tick === held.tick && note.count === held.count;
  return { ...held, feedLagMs, confirmedAt: confirms ? Math.max(held.confirmedAt, tick) : held.confirmedAt };
}

export function absorb(found: PoolNotes | undefined, pool: Pool, batch: readonly Attested[], now: number): Absorbed {
  const stored = found?.createdAt === pool.createdAt ? found : blank(pool);
  const { texts, members } = unpack(stored.board, boardSchema);
  const pinned = new Map<string, Pinned>(members.map((pin) => [pin.device, { ...pin, text: texts[pin.text] ?? '{}' }]));
  const ledger = new Map(Object.entries(unpack(stored.ledger, ledgerSchema)));
  const stretches: Stretch[] = [];
  const lacks: string[] = [];
  let hasNews = false;

  for (const { device, statement } of batch) {
    const pin = statement.kind === 'note' && withNote(pinned.get(device), statement);
    if (pin) pinned.set(device, pin);
    hasNews ||= Boolean(pin);
  }
  for (const { device, statement } of batch) {
    if (statement.kind !== 'reading') continue;
    const held = pinned.get(device);
    if (isLater(statement.note, held)) lacks.push(statement.node);
    const entry = enter(ledger.get(device), statement);
    if (!entry) continue;
    ledger.set(device, entry.account);
    stretches.push(entry.stretch);
    if (held) pinned.set(device, withReading(held, statement));
  }
  if (!hasNews && stretches.length === 0) return { next: undefined, lacks };

  const devices = new Set(pool.members.map(({ device }) => device));
  for (const device of pinned.keys()) if (!devices.has(device)) pinned.delete(device);
  // This roster may be older than the one that admitted a member, and a forgotten account would be counted again.
  for (const [device, { tick }] of ledger) if (!devices.has(device) && now - tick > FORGET_MS) ledger.delete(device);
  const { history, summary } = extend(
    { summary: stored.summary, history: unpack(stored.history, historySchema) },
    stretches,
  );
  const packed = { board: pack(boardOf(pinned)), ledger: pack(Object.fromEntries(ledger)), history: pack(history) };
  return { next: withBudgetJudged({ ...stored, ...packed, summary }, pool, now), lacks };
}
