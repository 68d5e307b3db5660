// A pod is hashed and compared by recursion, and nothing has checked the shape of a template or of a file on a node.

export const MAX_POD_DEPTH = 64;

/** It looks no deeper than the limit, so it ends on a value that holds itself too. */
export function isTooDeep(value: unknown, levels = MAX_POD_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((part) => isTooDeep(part, levels - 1));
}
