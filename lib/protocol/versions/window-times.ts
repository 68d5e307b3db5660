// When a maintenance window is open. This needs the tables of time zones, so the cloud does it for the agents.
import { DAY_MINUTES, maintenanceWindowSchema, parseWindow } from './window.ts';

const MINUTE_MS = 60_000;
const DAY_MS = DAY_MINUTES * MINUTE_MS;

export interface Opening {
  readonly opensAt: number;
  readonly closesAt: number;
}

/** Making one takes far longer than using it. There are about 600 zones. */
const clocks = new Map<string, Intl.DateTimeFormat>();

function clockOf(zone: string): Intl.DateTimeFormat | undefined {
  const timeZone = zone.toLowerCase();
  try {
    const clock = clocks.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    clocks.set(timeZone, clock);
    return clock;
  } catch {
    return undefined;
  }
}

function offsetAt(clock: Intl.DateTimeFormat, time: number): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(clock.format(time)) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}

/** A time that the clocks show twice is the first of the two. One that they skip is as if they had not changed yet. */
function instantOf(clock: Intl.DateTimeFormat, shown: number): number {
  const early = shown - offsetAt(clock, shown - DAY_MS);
  const late = shown - offsetAt(clock, shown + DAY_MS);
  const shows = (time: number): boolean => time + offsetAt(clock, time) === shown;
  return early === late || shows(early) || !shows(late) ? early : late;
}

/** The opening that `tick` lies in, or else the next. Undefined if the text is no window, or its zone is unknown. */
export function openingAt(text: string, tick: number): Opening | undefined {
  const window = parseWindow(text);
  const clock = 'zone' in window ? clockOf(window.zone) : undefined;
  if (!clock || 'mistake' in window) return undefined;
  const today = Math.floor((tick + offsetAt(clock, tick)) / DAY_MS);
  for (let day = today - 1; day <= today + 7; day++) {
    if (!window.days.has(new Date(day * DAY_MS).getUTCDay())) continue;
    const at = (minutes: number): number => instantOf(clock, day * DAY_MS + minutes * MINUTE_MS);
    const [opensAt, end] = [at(window.opens), at(window.closes)];
    // A window that opens in the hour that the clocks skip would otherwise shrink to nothing.
    const closesAt = end > opensAt ? end : opensAt + (window.closes - window.opens) * MINUTE_MS;
    if (tick < closesAt) return { opensAt, closesAt };
  }
  return undefined;
}

/** For what an operator gives. */
export const checkedWindowSchema = maintenanceWindowSchema.check((context) => {
  const window = parseWindow(context.value);
  if ('mistake' in window || clockOf(window.zone)) return;
  const message = `has the unknown time zone "${window.zone}". Write an IANA name, such as Europe/Berlin or UTC`;
  context.issues.push({ code: 'custom', message, input: context.value });
});
