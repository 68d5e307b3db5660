// A note is what an agent says about itself, in sections. Each belongs to one part of the agent, and may be absent.
import { z } from 'zod';
import { doctorSectionSchema } from './doctor.ts';
import { upgradeNoteSchema } from './upgrade.ts';
import { versionsSectionSchema } from './versions.ts';
import { workloadsSectionSchema } from './workloads.ts';

/** As JSON. With the next, it keeps the notes of the largest pool inside one DynamoDB item. */
const MAX_SECTION_BYTES = 1024;
export const MAX_NOTE_BYTES = 3400;

/** A section that does not parse is left out, and so is one that this release does not know. */
function section<T>(schema: z.ZodType<T>) {
  return schema.optional().catch(undefined);
}

export const noteSchema = z.object({
  versions: section(versionsSectionSchema),
  upgrade: section(upgradeNoteSchema),
  workloads: section(workloadsSectionSchema),
  doctor: section(doctorSectionSchema),
});
export type Note = Partial<z.infer<typeof noteSchema>>;
export type SectionName = keyof Note;

/** Whoever makes a section with lists or text in it shortens them until this holds. */
export function fitsInNote(content: unknown): boolean {
  return Buffer.byteLength(JSON.stringify(content)) <= MAX_SECTION_BYTES;
}
