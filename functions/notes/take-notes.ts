// Takes a batch of notes and readings from any member of a pool. Each counts by its own signature, whoever brought it.
import { ProtocolError } from '../../lib/protocol/envelope.ts';
import { type NotesRequest, unpackBatch } from '../../lib/protocol/notes/messages.ts';
import { isStatementBy, readStatement } from '../../lib/protocol/notes/statements.ts';
import { keysOf } from '../../lib/protocol/roster.ts';
import { importPublicKey } from '../../lib/protocol/signatures.ts';
import type { Platform } from '../platform/ports.ts';
import { updateItem } from '../platform/table.ts';
import { poolKey } from '../registry/items.ts';
import type { MemberRequest } from '../registry/member-request.ts';
import { sendBudgetEvents } from '../usage/budget.ts';
import { type Absorbed, type Attested, absorb } from './absorb.ts';
import { NOTES } from './items.ts';

type Request = MemberRequest<NotesRequest>;

function attest(sealed: Buffer, { pool, timing }: Request, now: number): Attested {
  const statement = readStatement(sealed);
  const { node, tick } = statement;
  const member = pool.members.find((each) => each.node === node);
  if (!member) throw new ProtocolError(`${node} is not a member`);
  if (!keysOf(member).some((key) => isStatementBy(sealed, importPublicKey(key)))) {
    throw new ProtocolError(`the signature is not that of ${node}`);
  }
  if (tick < pool.createdAt - timing.report || tick > now + timing.report) {
    throw new ProtocolError(`${node} has used a tick that the cloud never gave`);
  }
  return { device: member.device, statement };
}

/** One that is at fault harms no other. */
function genuineIn(request: Request, now: number): { batch: Attested[]; faults: string[] } {
  const faults: string[] = [];
  const tolerating = <T>(read: () => T[]): T[] => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      faults.push(error.message);
      return [];
    }
  };
  const statements = tolerating(() => unpackBatch(request.message.body));
  return { batch: statements.flatMap((sealed) => tolerating(() => [attest(sealed, request, now)])), faults };
}

export async function takeNotes(platform: Platform, request: Request): Promise<void> {
  const { pool, sender, message } = request;
  const key = poolKey(pool.cluster, pool.name);
  const now = platform.now();
  const { batch, faults } = genuineIn(request, now);
  if (faults.length > 0) {
    platform.log.warn({ pool: key, sender: sender.node, count: faults.length, reason: faults[0] }, 'refused notes');
  }
  let absorbed: Absorbed = { next: undefined, lacks: [] };
  const item = await updateItem(platform.table, NOTES, key, (found) => {
    absorbed = absorb(found, pool, batch, now);
    return absorbed.next;
  });
  await request.send({ type: 'noted', re: message.id, lacks: absorbed.lacks.length > 0 ? absorbed.lacks : undefined });
  // After the answer: an outage of the bus must not have the site send its notes again.
  if (item) await sendBudgetEvents(platform, item);
}
