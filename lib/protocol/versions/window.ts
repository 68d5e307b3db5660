// A pool's maintenance window as operators write it, such as `Mon-Fri 22:00-04:00 Europe/Berlin`.
// Agents parse this with every roster, so it leaves time zones, whose tables cost memory, to `window-times.ts`.
import { z } from 'zod';

const DAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
export const DAY_MINUTES = 24 * 60;
const WINDOW_EXAMPLE = 'Mon-Fri 22:00-04:00 Europe/Berlin';

const WINDOW = /^(?:([a-z][-a-z, ]*?) +)?(\d\d?:\d\d) ?- ?(\d\d?:\d\d) +([a-z][-\w+/]*)$/i;

export interface WeeklyWindow {
  /** Those on which it opens. Sunday is 0. */
  readonly days: ReadonlySet<number>;
  /** In minutes after that day's midnight, by the zone's clocks. It may close on the next day. */
  readonly opens: number;
  readonly closes: number;
  readonly zone: string;
}

const dayOf = (name: string): number => DAYS.findIndex((day) => [day, day.slice(0, 3)].includes(name.trim()));

/** A range may run through the weekend, as `fri-mon` does. */
function daysIn(range: string): number[] | undefined {
  const [first = -1, last = first, ...more] = range.split('-').map(dayOf);
  if (first < 0 || last < 0 || more.length > 0) return undefined;
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
}

function minutesOf(time: string): number | undefined {
  const [hour = 0, minute = 0] = time.split(':').map(Number);
  return minute < 60 && hour * 60 + minute <= DAY_MINUTES ? hour * 60 + minute : undefined;
}

/** Gives what is wrong with the text, if it is no window. */
export function parseWindow(text: string): WeeklyWindow | { readonly mistake: string } {
  const [, given = 'sun-sat', from, to, zone] = WINDOW.exec(text) ?? [];
  if (!from || !to || !zone) return { mistake: `must be days (optional), times and a zone, as in "${WINDOW_EXAMPLE}"` };
  const ranges = given.toLowerCase().split(',').map(daysIn);
  if (ranges.includes(undefined))
    return { mistake: `has the days "${given}". Write them like Sun, Mon-Fri or Tue,Thu` };
  const [opens, end] = [minutesOf(from), minutesOf(to)];
  if (opens === undefined || end === undefined || opens === DAY_MINUTES) {
    return { mistake: 'must open between 00:00 and 23:59, and close by 24:00' };
  }
  if (opens === end) return { mistake: 'closes when it opens. For whole days, write 00:00-24:00' };
  const days = new Set(ranges.flatMap((range) => range ?? []));
  return { days, opens, closes: end > opens ? end : end + DAY_MINUTES, zone };
}

export const maintenanceWindowSchema = z
  .string({ error: `must be text, such as "${WINDOW_EXAMPLE}"` })
  .trim()
  .max(160, { abort: true })
  .check((context) => {
    const window = parseWindow(context.value);
    if ('mistake' in window) context.issues.push({ code: 'custom', message: window.mistake, input: context.value });
  });
