// A pool's budget for a month's data.
import { z } from 'zod';
import { parseSize } from '../runtime/size.ts';

const NOT_A_BUDGET =
  'must be a size above zero with its unit, such as 500MB, 1.5GB or 2GiB, or a whole number of bytes';

/** In bytes. */
export const dataBudgetSchema = z.int({ error: NOT_A_BUDGET }).min(1, { error: NOT_A_BUDGET });

/** As an operator may write it. */
export const writtenBudgetSchema = z
  .union([z.number(), z.string()], { error: NOT_A_BUDGET })
  .transform((given) => (typeof given === 'string' ? (parseSize(given) ?? 0) : given))
  .pipe(dataBudgetSchema);
