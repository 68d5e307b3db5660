// What a check finds, and the verdict that findings add up to.
import {
  type DoctorSection,
  type DoctorVerdict,
  LONGEST_SUMMARY,
  MOST_FAILING,
} from '../../lib/protocol/notes/doctor.ts';

export type Finding =
  /** `skipped` is for what this kind of node does not have. */
  | { readonly outcome: 'pass' | 'skipped'; readonly summary: string; readonly fix?: undefined }
  /** `warn` does not stop an offline boot. `unknown` might: it could not be checked. */
  | { readonly outcome: 'warn' | 'fail' | 'unknown'; readonly summary: string; readonly fix: string };

export type CheckedFinding = Finding & { readonly check: string };

export interface Diagnosis {
  readonly format: 1;
  /** Undefined if the agent's configuration cannot be read. */
  readonly node: string | undefined;
  readonly verdict: DoctorVerdict;
  readonly findings: readonly CheckedFinding[];
}

export const pass = (summary: string): Finding => ({ outcome: 'pass', summary });
export const skipped = (summary: string): Finding => ({ outcome: 'skipped', summary });
export const warn = (summary: string, fix: string): Finding => ({ outcome: 'warn', summary, fix });
export const fail = (summary: string, fix: string): Finding => ({ outcome: 'fail', summary, fix });
export const unknown = (summary: string, fix: string): Finding => ({ outcome: 'unknown', summary, fix });

/** The troubles, each once, or else a pass. */
export function passUnless(troubles: readonly Finding[], summary: string): Finding[] {
  const distinct = [...new Map(troubles.map((trouble) => [trouble.summary, trouble])).values()];
  return distinct.length > 0 ? distinct : [pass(summary)];
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A check cannot be made. Its message is the reason. */
export class Unexaminable extends Error {
  constructor(
    reason: string,
    readonly fix: string,
  ) {
    super(reason);
  }
}

export function verdictOf(findings: readonly Finding[]): DoctorVerdict {
  if (findings.some(({ outcome }) => outcome === 'fail')) return 'no';
  return findings.some(({ outcome }) => outcome === 'unknown') ? 'unknown' : 'yes';
}

/** A note's limit is in bytes of JSON, so each character must take one. */
function shortened(summary: string): string {
  const plain = summary.replace(/[^ -~]|["\\]/g, '?');
  return plain.length > LONGEST_SUMMARY ? `${plain.slice(0, LONGEST_SUMMARY - 3)}...` : plain;
}

/** Only summaries leave the node. A fix may quote a file. */
export function sectionOf({ verdict, findings }: Diagnosis): DoctorSection {
  const reasons = findings.filter(({ outcome }) => outcome === (verdict === 'no' ? 'fail' : 'unknown'));
  const failing = reasons.slice(0, MOST_FAILING).map(({ check, summary }) => ({
    check,
    summary: shortened(summary),
  }));
  return { verdict, failing, more: reasons.length - failing.length || undefined };
}
