// Which version a node should run, given its pool's assignment and the operator's list. No I/O.
import type { AgentOffer, AgentRef } from '../../lib/protocol/releases/agent-list.ts';
import type { AgentAssignment } from '../../lib/protocol/versions/agent-assignment.ts';

export interface Holdings {
  readonly running: string;
  /** What the node ran before that, if it still has it. */
  readonly before: string | undefined;
  /** Every version on its disk. */
  readonly installed: readonly string[];
}

export interface Goal {
  readonly version: string;
  /** Absent for a version that only this node's disk has. */
  readonly ref?: AgentRef;
  /** The node runs a recalled release, so neither the window nor another member's failure holds it back. */
  readonly isUrgent: boolean;
}

/** Undefined if the node is to stay as it is. */
export function goalOf(
  { take, recalled }: Pick<AgentAssignment, 'take' | 'recalled'>,
  offer: AgentOffer | undefined,
  { running, before, installed }: Holdings,
): Goal | undefined {
  if (!offer) return undefined;
  const ref = offer[take];
  if (ref?.version === running) return undefined;
  const isLeaving = take === 'previous' && running === offer.current.version;
  const isUrgent = isLeaving && recalled === true;
  // A node that skipped the previous release does not stay on a recalled one while it downloads.
  const prefersOwn = !ref || (isUrgent && !installed.includes(ref.version));
  if (isLeaving && prefersOwn && before !== undefined && before !== running) return { version: before, isUrgent };
  return ref && { version: ref.version, ref, isUrgent };
}
