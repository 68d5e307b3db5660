// What AWS bills for, at what price, and how it rounds.
import { sum } from '../figures.ts';

/** In USD for a million, on demand in us-east-1, with no free tier. */
export const PRICES = {
  'IoT messages': 1,
  'IoT rules and actions': 0.15,
  'IoT connection minutes': 0.08,
  'Lambda requests': 0.2,
  'Lambda GB-seconds': 13.3334,
  'DynamoDB write units': 0.625,
  'DynamoDB read units': 0.125,
  'EventBridge events': 1,
  'S3 writes and lists': 5,
  'S3 reads': 0.4,
  'Secrets Manager calls': 5,
} as const;
export type Billed = keyof typeof PRICES;

export const MONTH_SECONDS = 30 * 24 * 3600;

const KB = 1024;
/** An item's keys, format, revision and write id, with their names. */
const ROW_BYTES = 60;

export function iotMessages(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / (5 * KB)));
}

/** By DynamoDB's rules for an attribute's size. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (typeof value === 'number') return Math.ceil(String(value).length / 2) + 1;
  if (value instanceof Uint8Array) return value.length;
  if (Array.isArray(value)) return 3 + sum(value.map((each) => 1 + sizeOf(each)));
  if (typeof value !== 'object' || value === null) return 1;
  const present = Object.entries(value).filter(([, each]) => each !== undefined);
  return 3 + sum(present.map(([name, each]) => 1 + sizeOf(name) + sizeOf(each)));
}

export interface Row {
  readonly key: string;
  readonly value: unknown;
}

const bytesOf = (rows: readonly Row[]): number =>
  sum(rows.map(({ key, value }) => ROW_BYTES + sizeOf(key) + sizeOf(value)));

/** Strongly consistent. A query is rounded once, and one that finds nothing still counts. */
export function readUnits(rows: readonly Row[]): number {
  return Math.max(1, Math.ceil(bytesOf(rows) / (4 * KB)));
}

export function writeUnits(row: Row): number {
  return Math.ceil(bytesOf([row]) / KB);
}
