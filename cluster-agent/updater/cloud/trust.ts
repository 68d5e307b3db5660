// What the updater accepts from the cloud: nothing unsigned, and nothing older than it has accepted before.
import { z } from 'zod';
import { ProtocolError } from '../../../lib/protocol/envelope.ts';
import { digestOf, MAX_SIGNED_BYTES } from '../../../lib/protocol/releases/signed-file.ts';
import { type OpenedList, openVersionList } from '../../../lib/protocol/releases/version-list.ts';
import type { Assignment, ListPointer } from '../../../lib/protocol/versions/assignment.ts';

/** The marks below which nothing is accepted again. Both files are in the blob store, under these digests. */
export const trustSchema = z.object({
  format: z.literal(1),
  pinned: z.array(z.string()),
  list: z.object({ sequence: z.int(), digest: z.string() }),
  assignment: z.object({ clusterKey: z.string(), generation: z.int(), digest: z.string() }),
});
export type Trust = z.infer<typeof trustSchema>;

/** A cluster that is added again has a new key, and its generations start again. The operator's sequence goes on. */
export function compareGeneration({ generation }: Assignment, clusterKey: string, trust: Trust | undefined): number {
  return trust?.assignment.clusterKey === clusterKey ? generation - trust.assignment.generation : 1;
}

/** Before anything is downloaded. */
export function checkPointer({ sequence, sha256, size }: ListPointer, trust: Trust | undefined): void {
  if (size > MAX_SIGNED_BYTES) throw new ProtocolError(`list ${sequence} is said to have ${size} bytes`);
  if (!trust || sha256 === trust.list.digest || sequence > trust.list.sequence) return;
  throw new ProtocolError(`list ${sequence} is not newer than list ${trust.list.sequence}, which was accepted before`);
}

export function verifyList(bytes: Buffer, { sequence, sha256 }: ListPointer, pinned: readonly string[]): OpenedList {
  if (digestOf(bytes) !== sha256) throw new ProtocolError(`list ${sequence} does not have the digest ${sha256}`);
  const opened = openVersionList(bytes, pinned);
  if (opened.list.sequence === sequence) return opened;
  throw new ProtocolError(`list ${opened.list.sequence} was passed off as list ${sequence}`);
}
