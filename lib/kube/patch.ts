// Applies and makes the patches by which the status of a Pod or a Node is written.
import { isDeepStrictEqual } from 'node:util';
import { lookUp } from '../runtime/records.ts';

export type JsonObject = { readonly [name: string]: unknown };

/** The lists in a Pod's or Node's status that a strategic patch merges, and the field that names their elements. */
const MERGE_KEYS = new Map([
  ['conditions', 'type'],
  ['addresses', 'type'],
  ['podIPs', 'ip'],
  ['hostIPs', 'ip'],
  ['resourceClaimStatuses', 'name'],
]);

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

type Places = Map<unknown, number[]>;

/** Where the elements of each name are. Searching instead would take minutes over the longest list that a body holds. */
function placesIn(list: readonly JsonObject[], key: string): Places {
  const places: Places = new Map();
  for (const [at, { [key]: name }] of list.entries()) {
    const known = places.get(name);
    if (known) known.push(at);
    else places.set(name, [at]);
  }
  return places;
}

function mergeList(held: unknown, patch: unknown, key: string, order: unknown): JsonObject[] {
  const changes = objectsIn(patch);
  // A new list is taken as it is, even with two elements of one key, as a dual-stack node's addresses have.
  if (!Array.isArray(held) || changes.some(({ $patch }) => $patch === 'replace')) {
    return changes.filter(({ $patch }) => !$patch).map((element) => applyPatch({}, element, 'strategic'));
  }
  const merged: (JsonObject | undefined)[] = objectsIn(held);
  const places = placesIn(objectsIn(held), key);
  for (const change of changes) {
    const name = change[key];
    if (change.$patch === 'delete') {
      for (const at of places.get(name) ?? []) merged[at] = undefined;
      places.delete(name);
      continue;
    }
    const at = places.get(name)?.[0] ?? merged.length;
    if (at === merged.length) places.set(name, [at]);
    merged[at] = applyPatch(merged[at] ?? {}, change, 'strategic');
  }
  return inOrder(objectsIn(merged), objectsIn(held), objectsIn(order ?? changes), key);
}

/** As the API server does it: what the patch names goes in its order, and the rest stay near their old neighbours. */
function inOrder(merged: JsonObject[], held: JsonObject[], order: JsonObject[], key: string): JsonObject[] {
  const [before, asked] = [placesIn(held, key), placesIn(order, key)];
  const placeIn = (places: Places, element: JsonObject): number => places.get(element[key])?.[0] ?? -1;
  // Taken from the end.
  const others = merged.filter((element) => !asked.has(element[key])).reverse();
  const named = merged.filter((element) => asked.has(element[key]));
  const ordered: JsonObject[] = [];
  for (const element of named.sort((a, b) => placeIn(asked, a) - placeIn(asked, b))) {
    const later = others.findLastIndex((other) => placeIn(before, other) >= placeIn(before, element));
    for (const other of others.splice(later + 1).reverse()) ordered.push(other);
    ordered.push(element);
  }
  return [...ordered, ...others.reverse()];
}

export function applyPatch(object: JsonObject, patch: JsonObject, type: 'strategic' | 'merge'): JsonObject {
  const strategic = type === 'strategic';
  const result = new Map(strategic && patch.$patch === 'replace' ? [] : Object.entries(object));
  const names = Object.keys(patch).map((name) => (strategic ? name.replace(/^\$setElementOrder\//, '') : name));
  for (const name of new Set(names)) {
    if (strategic && name.startsWith('$')) continue;
    const [held, change] = [result.get(name), lookUp(patch, name)];
    const key = strategic ? MERGE_KEYS.get(name) : undefined;
    if (change === null) result.delete(name);
    else if (key && Array.isArray(change ?? held))
      result.set(name, mergeList(held, change, key, patch[`$setElementOrder/${name}`]));
    else if (isJsonObject(change)) result.set(name, applyPatch(isJsonObject(held) ? held : {}, change, type));
    else if (change !== undefined) result.set(name, change);
  }
  return Object.fromEntries(result);
}

/** Conditions have many owners, so only those that differ are named. Each is given whole. */
function conditionsPatch(from: unknown, to: unknown): JsonObject[] {
  const [before, after] = [objectsIn(from), objectsIn(to)];
  const [had, kept] = [placesIn(before, 'type'), placesIn(after, 'type')];
  const gone = before.filter(({ type }) => !kept.has(type));
  const changed = after.flatMap((condition) => {
    const held = before[had.get(condition.type)?.[0] ?? -1];
    return isDeepStrictEqual(held, condition) ? [] : [{ ...makePatch(held ?? {}, condition), ...condition }];
  });
  return [...changed, ...gone.map(({ type }) => ({ type, $patch: 'delete' }))];
}

/**
 * A strategic patch that leads from one object to the other, and touches nothing that is the same in both. It does not
 * keep the order of conditions, which means nothing.
 */
export function makePatch(from: JsonObject, to: JsonObject): JsonObject {
  const patch = new Map<string, unknown>();
  for (const name of new Set([...Object.keys(from), ...Object.keys(to)])) {
    const [before, after] = [lookUp(from, name), lookUp(to, name)];
    if (isDeepStrictEqual(before, after)) continue;
    if (after === undefined) patch.set(name, null);
    else if (isJsonObject(after)) patch.set(name, makePatch(isJsonObject(before) ? before : {}, after));
    else if (!Array.isArray(after) || !MERGE_KEYS.has(name)) patch.set(name, after);
    else if (name === 'conditions') patch.set(name, conditionsPatch(before, after));
    else patch.set(name, [...after, { $patch: 'replace' }]);
  }
  return Object.fromEntries(patch);
}
