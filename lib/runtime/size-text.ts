// An amount of data for people to read, in the decimal units that `parseSize` takes.

const UNITS = ['B', 'kB', 'MB', 'GB', 'TB'];

/** With three figures, such as 1.25 GB. */
export function sizeText(bytes: number): string {
  const rounded = Number(bytes.toPrecision(3));
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log10(Math.max(1, rounded)) / 3));
  return `${rounded / 1000 ** power} ${UNITS[power]}`;
}
