// The one line that says which copy of the agent the launcher starts: `STAGE PROGRAM FALLBACK DETAIL`. It is replaced
// whole, so a power cut leaves one stage or the next. Launchers outlive releases, so the format can never change.
import { join } from 'node:path';
import { z } from 'zod';
import { readIfPresent } from '../../lib/runtime/files.ts';
import { fileOf, putState } from '../install/files.ts';

export const CHOICE_FILE = 'choice';
/** Stands for the copy that `join` installed. Any other name is a folder beside the choice. */
export const JOINED = 'joined';
/** The launcher sets these, to the folder of the releases, to that of the joined copy, and to the settings' file. */
export const RELEASES_VARIABLE = 'ROCKPOOL_RELEASES';
export const JOINED_VARIABLE = 'ROCKPOOL_JOINED';
export const CONFIG_VARIABLE = 'ROCKPOOL_CONFIG';

/** The launcher starts `program` in these. */
const ONWARD = [
  /** The agent has asked for a trial, and is on its way out. */
  'due',
  /** The launcher has started `program`, once. */
  'trial',
  /** It passed a short while ago. The detail has an "x" for each crash since, and the third sends it back. */
  'probation',
  'settled',
] as const;

/** It starts `fallback` in these, which then records the outcome and settles. */
const BACKWARD = [
  /** The detail says how. */
  'failed',
  /** The power went, or someone stopped the service. */
  'interrupted',
  /** It lacked what the detail lists, and an outage could be why. */
  'doubted',
] as const;

const nameSchema = z.string().regex(/^(joined|agent-[0-9a-f]{12})$/);
const choiceSchema = z.object({
  stage: z.enum([...ONWARD, ...BACKWARD]),
  program: nameSchema,
  fallback: nameSchema,
  detail: z.string().optional(),
});
export type Choice = Readonly<z.infer<typeof choiceSchema>>;

const FIRST: Choice = { stage: 'settled', program: JOINED, fallback: JOINED };

export async function readChoice(releases: string): Promise<Choice> {
  const line = (await readIfPresent(join(releases, CHOICE_FILE)))?.toString().trim() ?? '';
  const [stage, program, fallback, ...words] = line.split(' ');
  return choiceSchema.safeParse({ stage, program, fallback, detail: words.join(' ') || undefined }).data ?? FIRST;
}

export function writeChoice(releases: string, { stage, program, fallback, detail = '' }: Choice): Promise<void> {
  const line = [stage, program, fallback, detail.replace(/\s+/g, ' ')].join(' ');
  return putState(join(releases, CHOICE_FILE), fileOf(`${line}\n`, 0o644));
}

/** The copy that is known to work: not one whose trial is still to come, is under way or went wrong. */
export function provenCopy({ stage, program, fallback }: Choice): string {
  return stage === 'probation' || stage === 'settled' ? program : fallback;
}
