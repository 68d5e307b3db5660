// The version of a JSON document that holds credentials. One that does not give a version has the first.
import { z } from 'zod';
import { InputError } from './errors.ts';

const FORMAT = 1;
const stampSchema = z.object({ format: z.number().default(1) });

export function stampedText(content: object): string {
  return JSON.stringify({ format: FORMAT, ...content });
}

/** A newer one must not pass for a damaged one, whose cure is to delete it. Damage is left for the reader to report. */
export function refuseNewer(name: string, text: string): void {
  let format: number;
  try {
    ({ format } = stampSchema.parse(JSON.parse(text)));
  } catch {
    return;
  }
  if (format > FORMAT) throw new InputError(`${name} has format ${format}, from a newer release. Run that release.`);
}
