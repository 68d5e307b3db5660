// All that the operator's commands print goes through here, so that no text can steer the terminal.
import { printable, printableLine } from '../lib/runtime/terminal.ts';

/** A command's result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** A remark for the person, on standard error. */
export function note(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Says what is under way. A script's log is spared it. */
export function progress(text: string): void {
  if (process.stderr.isTTY) note(text);
}

/** Replaces what a terminal shows. What does not fit is cut off, so that the top, which matters most, stays in sight. */
export function redraw(text: string): void {
  const { rows, columns } = process.stdout;
  const [height, width] = [Math.max(2, (rows || 24) - 1), columns || 80];
  const lines = printable(text).split('\n');
  const shown =
    lines.length > height ? [...lines.slice(0, height - 1), `(${lines.length - height + 1} more lines)`] : lines;
  process.stdout.write(`\x1b[H${shown.map((line) => `\x1b[2K${line.slice(0, width)}\n`).join('')}\x1b[J`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}

export function table(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const lines = [header, ...rows].map((row) => row.map((cell) => printableLine(String(cell)) || '-'));
  const widths = header.map((_, column) =>
    lines.reduce((width, line) => Math.max(width, line[column]?.length ?? 0), 0),
  );
  const padded = lines.map((line) => line.map((cell, column) => cell.padEnd(widths[column] ?? 0)));
  return padded.map((line) => line.join('   ').trimEnd()).join('\n');
}

/** A column that is empty in every row is left out, so a fleet is not shown what it does not use. */
export function fittedTable(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const isUsed = header.map((_, column) => rows.some((row) => row[column] !== ''));
  const used = <T>(row: readonly T[]): T[] => row.filter((_, column) => isUsed[column]);
  return rows.length > 0 ? table(used(header), rows.map(used)) : '';
}

export function labelsText(labels: Readonly<Record<string, string>>): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return pairs.sort().join(',');
}

/** How long ago a time was, in one unit, as kubectl shows an age. */
export function age(time: string, now: number): string {
  const seconds = Math.max(0, Math.floor((now - Date.parse(time)) / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}
