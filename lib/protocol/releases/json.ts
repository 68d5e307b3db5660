// JSON that keeps Kubernetes' 64-bit integers, which a JavaScript number would round.
import { randomUUID } from 'node:crypto';
import { lookUp } from '../../runtime/records.ts';

/** An integer is a `bigint` only if a `number` cannot hold it. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };
export type Path = readonly (string | number)[];

/** Carries a `bigint` through the built-in parser and printer as text. No input can guess it. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isJsonList(value: Json | undefined): value is readonly Json[] {
  return Array.isArray(value);
}

/** `JSON.stringify` for anything that may hold a manifest. */
export function jsonText(value: unknown): string {
  const text = JSON.stringify(value, (_, item: unknown) => (typeof item === 'bigint' ? MARK + item : item));
  return text.replace(MARKED, '$1');
}

export function parseExactJson(text: string): Json {
  if (!/[:,[\s-]\d{16}|^\d{16}/.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?[1-9]\d{15,19}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${MARK}${token}"` : token,
  );
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, item: unknown) =>
    typeof item === 'string' && item.startsWith(MARK) ? BigInt(item.slice(MARK.length)) : item,
  );
}

export function valueAt(root: Json | undefined, path: Path): Json | undefined {
  let at = root;
  for (const key of path) {
    if (isJsonList(at)) at = typeof key === 'number' ? at[key] : undefined;
    else at = isJsonObject(at) ? lookUp(at, String(key)) : undefined;
  }
  return at;
}

/** A copy with one value set. Only the maps and lists on the way there are copied, or made. */
export function withValueAt(root: Json | undefined, [key, ...rest]: Path, value: Json): Json {
  if (key === undefined) return value;
  const child = withValueAt(valueAt(root, [key]), rest, value);
  if (isJsonList(root) && typeof key === 'number') return root.with(key, child);
  return { ...(isJsonObject(root) ? root : {}), [key]: child };
}
