// The difference between two pod templates, in lines for a person.
import { canonicalJson } from '../../runtime/json.ts';

const MOST_LINES = 12;
const LONGEST_VALUE = 160;
/** A path holds names that a DaemonSet's author chose, and all of a Node's annotations share 256 kB. */
const LONGEST_LINE = 480;

/** The parts of a value by name. A list counts only if all its items have names, as containers and volumes do. */
function partsOf(value: unknown): Map<string, unknown> | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (!Array.isArray(value)) return new Map(Object.entries(value).map(([key, part]) => [`.${key}`, part]));
  const names = value.map((item) => partsOf(item)?.get('.name'));
  if (!names.every((name) => typeof name === 'string')) return undefined;
  return new Map(value.map((item, index) => [`[${names[index]}]`, item]));
}

function* differences(path: string, before: unknown, after: unknown): Generator<string> {
  if (canonicalJson(before) === canonicalJson(after)) return;
  const [old, now] = [partsOf(before), partsOf(after)];
  if (old && now) {
    for (const key of new Set([...old.keys(), ...now.keys()]))
      yield* differences(path + key, old.get(key), now.get(key));
  } else if (before === undefined || after === undefined) {
    yield `${path}: ${before === undefined ? 'added' : 'removed'}`;
  } else if (path.endsWith('.image')) {
    yield `${path}: ${[before, after].map((image) => String(image).slice(0, LONGEST_VALUE)).join(' -> ')}`;
  } else {
    yield `${path}: changed`;
  }
}

/** Only images are spelt out: any other value may be a password, and these lines are kept where more can read them. */
export function describeChanges(before: unknown, after: unknown): string[] {
  const lines = [...differences('', before, after)].map((line) => line.slice(1, 1 + LONGEST_LINE));
  const rest = lines.length - MOST_LINES;
  return rest > 0 ? [...lines.slice(0, MOST_LINES), `and ${rest} more`] : lines;
}
