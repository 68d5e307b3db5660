// Cuts a list into parts that fit a call or an event.

/** In their order. Only the last may be short, and none is empty. */
export function batchesOf<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}
