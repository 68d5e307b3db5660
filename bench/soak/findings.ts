// What a soak can find wrong, and what it has found.

export const WRONGS = {
  invented: 'events that the API server never sent',
  lost: 'events that were skipped, with no 410',
  repeated: 'events that came again, or out of order',
  list: "lists that were not the API server's at their version",
  refused: 'errors that no outage explains',
  late: 'changes that a node in reach lacked for too long',
  unequal: 'copies that differed once faults had stopped',
  marked: 'live nodes marked NotReady, dead or dark',
} as const;

export interface Finding {
  readonly wrong: keyof typeof WRONGS;
  readonly detail: string;
}

export type Report = (finding: Finding) => void;
