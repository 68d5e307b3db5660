// The version of the files that hold the node's credentials. One that does not give a version has the first.
import { z } from 'zod';
import { InputError } from '../../lib/runtime/errors.ts';

const FORMAT = 1;
const stampSchema = z.object({ format: z.number().default(1) });

export function stampedText(content: object): string {
  return JSON.stringify({ format: FORMAT, ...content });
}

/** A newer file must not pass for a damaged one, whose cure is to delete it. Damage is left for the reader to report. */
export function refuseNewer(path: string, text: string): void {
  let format: number;
  try {
    ({ format } = stampSchema.parse(JSON.parse(text)));
  } catch {
    return;
  }
  if (format > FORMAT) throw new InputError(`${path} has format ${format}, from a newer agent. Run that agent.`);
}
