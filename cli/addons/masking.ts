// Objects and their differences as text for people, with no Secret's value in it.
import { isDeepStrictEqual } from 'node:util';
import { Document, visit } from 'yaml';
import { isJsonList, isJsonObject, type Json, jsonText, type Path, valueAt } from '../../lib/protocol/releases/json.ts';
import { groupKindOf, type Manifest, withField } from '../../lib/protocol/releases/manifest.ts';

const MASK = '***';
/** kubectl keeps a whole copy of the object here. */
const LAST_APPLIED = ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'];

const keysOf = (value: Json | undefined): string[] => (isJsonObject(value) ? Object.keys(value) : []);

/** Every key goes under `data`, where the mask is not valid: piped to kubectl, this fails instead of erasing a secret. */
export function masked(manifest: Manifest): Manifest {
  if (groupKindOf(manifest) !== 'Secret') return manifest;
  const { data, stringData, ...rest } = manifest;
  const keys = [...keysOf(data), ...keysOf(stringData)];
  const secret = { ...rest, ...(keys.length > 0 && { data: Object.fromEntries(keys.map((key) => [key, MASK])) }) };
  return valueAt(secret, LAST_APPLIED) === undefined ? secret : withField(secret, LAST_APPLIED, MASK);
}

const ESCAPED_WHEN_PRINTED = /[^\P{Cc}\n]|[\p{Bidi_Control}\u2028\u2029]/u;

/**
 * As kubectl would read it back: that is YAML 1.1, where a bare `yes` is not text. An escape keeps its meaning only
 * between double quotes, and a block of nothing but blank lines loses its spaces.
 */
export function asYaml(manifest: Manifest): string {
  const document = new Document(masked(manifest), { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      const text = String(scalar.value);
      if (ESCAPED_WHEN_PRINTED.test(text) || text.trim() === '') scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0 }).replace(/\n$/, '');
}

function pathText(path: Path): string {
  const step = (key: string | number): string =>
    /^[A-Za-z_][\w-]*$/.test(String(key)) ? `.${key}` : `[${jsonText(key)}]`;
  return path.map(step).join('').replace(/^\./, '');
}

/** Only the stretch of a long text that differs. */
function changedLines(before: string, after: string): string[] {
  const [old, fresh] = [before.split('\n'), after.split('\n')];
  while (old.length > 0 && old.at(-1) === fresh.at(-1)) for (const lines of [old, fresh]) lines.pop();
  const same = old.findIndex((line, index) => line !== fresh[index]);
  const start = same < 0 ? old.length : same;
  return [...old.slice(start).map((line) => `  - ${line}`), ...fresh.slice(start).map((line) => `  + ${line}`)];
}

/** A line for each field that differs. With `onlyGiven`, fields that `after` leaves to the server do not count. */
export function fieldChanges(before: Manifest, after: Manifest, onlyGiven = false): string[] {
  const isSecret = groupKindOf(after) === 'Secret';
  const compare = (path: Path): string[] => {
    const [old, fresh] = [valueAt(before, path), valueAt(after, path)];
    if (isDeepStrictEqual(old, fresh) || (onlyGiven && fresh === undefined)) return [];
    const isMap = (value: Json | undefined): boolean => value === undefined || isJsonObject(value);
    const keys = isMap(old) && isMap(fresh) ? [...new Set([...keysOf(old), ...keysOf(fresh)])] : [];
    if (keys.length > 0) return keys.flatMap((key) => compare([...path, key]));
    if (isJsonList(old) && isJsonList(fresh)) {
      return Array.from({ length: Math.max(old.length, fresh.length) }, (_, index) => compare([...path, index])).flat();
    }
    const isHidden =
      isSecret && (path[0] === 'data' || path[0] === 'stringData' || isDeepStrictEqual(path, LAST_APPLIED));
    if (!isHidden && typeof old === 'string' && typeof fresh === 'string' && `${old}${fresh}`.includes('\n')) {
      return [`${pathText(path)}:`, ...changedLines(old, fresh)];
    }
    const show = (value: Json | undefined): string =>
      value === undefined ? '(none)' : isHidden ? MASK : jsonText(value);
    return [`${pathText(path)}: ${show(old)} -> ${show(fresh)}`];
  };
  return compare([]);
}
