// Numbers and times as the page writes them.

const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];

export const number = (value: number): string => value.toLocaleString('en');

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export const percent = (share: number): string => `${Math.floor(share * 100 + 1e-9)}%`;

/** In powers of 1,000, as carriers bill. */
export function bytes(count: number): string {
  const rounded = Number(count.toPrecision(3));
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log10(Math.max(1, rounded)) / 3));
  return `${power === 0 ? Math.round(count) : rounded / 1000 ** power}\u00a0${BYTE_UNITS[power]}`;
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}\u00a0s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}\u00a0min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}\u00a0h` : `${Math.floor(seconds / 86_400)}\u00a0d`;
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** In the browser's own zone. */
export const moment = (time: string | number): string => MOMENT.format(new Date(time));

/** So that shop-2 comes before shop-10. */
export const byName: (one: string, other: string) => number = new Intl.Collator('en', { numeric: true }).compare;
