// JSON as text, where the built-in printer and parser need a little help.

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The same text for values that differ only in the order of their keys. Stored digests depend on it. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value ?? null, withSortedKeys);
}

/** Undefined for anything that is not JSON. */
export function jsonIn(text: Buffer | string = ''): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}
