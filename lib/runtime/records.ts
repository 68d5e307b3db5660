// Plain objects as maps, where the name comes from outside.

/** Never finds what every object inherits: a node, a label or a variable may be called `constructor`. */
export function lookUp<T>(record: Readonly<Record<string, T>> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
