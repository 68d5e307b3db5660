// The `doctor` section of a node's note: whether the node would survive a reboot with no uplink. It has no time in it,
// so that it is sent only when the answer changes.
import { z } from 'zod';

/** `unknown` means that nothing failed, and that something could not be checked. */
export const DOCTOR_VERDICTS = ['yes', 'no', 'unknown'] as const;
export type DoctorVerdict = (typeof DOCTOR_VERDICTS)[number];

export const MOST_FAILING = 4;
export const LONGEST_SUMMARY = 160;

export const doctorSectionSchema = z.object({
  verdict: z.enum(DOCTOR_VERDICTS),
  /** The first few reasons for a `no` or an `unknown`. A check's name is free text, since newer agents have more. */
  failing: z.array(z.object({ check: z.string().max(32), summary: z.string().max(LONGEST_SUMMARY) })).max(MOST_FAILING),
  /** How many reasons there are besides. */
  more: z.int().nonnegative().optional(),
});
export type DoctorSection = Readonly<z.infer<typeof doctorSectionSchema>>;
