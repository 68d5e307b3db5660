// Reads a YAML or JSON file as people save it, and says what is wrong with it by file, line and cause.
import { LineCounter } from 'yaml';
import { z } from 'zod';
import { InputError, messageOf } from './errors.ts';
import { nearestName } from './spelling.ts';
import { locate, parseDocument, plainValueOf, type Written } from './user-document.ts';
import { DocumentError } from './user-syntax.ts';
import { readUserText } from './user-text.ts';

type Issue = z.core.$ZodIssue;

const MAX_FAULTS_SHOWN = 10;

const KINDS: Readonly<Record<string, string>> = {
  string: 'text',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
  array: 'a list',
  object: 'a map of keys and values',
  record: 'a map of keys and values',
};

/** YAML guesses a scalar's type from its looks. Where the schema wants another, this reads the text again as that. */
function reread(root: Written, issue: Issue): boolean {
  if (issue.code === 'invalid_union') {
    return issue.errors.flat().some((inner) => reread(root, { ...inner, path: [...issue.path, ...inner.path] }));
  }
  const { at, found } = locate(root, issue.path);
  if (!found || at.kind !== 'scalar') return false;
  const wanted = issue.code === 'invalid_type' ? issue.expected : undefined;
  const before = at.value;
  if (at.value === null) {
    // A key whose entries are all commented out.
    if (wanted === 'object' || wanted === 'record' || wanted === 'array') at.value = undefined;
  } else if (wanted === 'string' || (issue.code === 'invalid_value' && issue.values.includes(at.text))) {
    at.value = at.text;
  } else if (wanted === 'boolean' && /^(true|yes|on|false|no|off)$/i.test(at.text)) {
    at.value = /^(true|yes|on)$/i.test(at.text);
  } else if (wanted === 'number' && /^\d+$/.test(at.text)) {
    at.value = Number(at.text);
  }
  return !Object.is(at.value, before);
}

/** Words the faults that the schema has no words of its own for. It quotes no value, as one may be a secret. */
const explain: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
    const known = Object.keys(issue.inst.shape);
    const hints = issue.keys.map((key) => {
      const nearest = nearestName(key, known);
      return `unknown key. ${nearest ? `Did you mean "${nearest}"?` : `The keys here are: ${known.join(', ')}`}`;
    });
    return hints.join('\n');
  }
  if (issue.code !== 'invalid_type') return undefined;
  const kind = KINDS[issue.expected] ?? issue.expected;
  if (issue.input === undefined) return `missing. Add it, as ${kind}`;
  if (issue.input === null) return `has no value. Give it ${kind === 'text' ? 'text in quotes' : kind}, or remove it`;
  return `must be ${kind}`;
};

function faultsOf(root: Written, issue: Issue): DocumentError[] {
  const fault = (path: PropertyKey[], message: string): DocumentError => {
    const subject = path.length > 0 ? `${z.core.toDotPath(path)}: ` : 'the file ';
    const { at } = locate(root, path);
    // YAML takes a pasted no-break space for a letter, so a key and its value, or an indent and its key, run together.
    const isPasted = String(path.at(-1)).includes('\u00a0') || (at.kind === 'scalar' && at.text.includes(':\u00a0'));
    const cause = isPasted ? 'has a no-break space. Type a plain space in its place' : message;
    return new DocumentError(at.offset, subject + cause);
  };
  if (issue.code !== 'unrecognized_keys') return [fault(issue.path, issue.message)];
  // `explain` wrote a line for each key.
  const hints = issue.message.split('\n');
  return issue.keys.map((key, index) => fault([...issue.path, key], hints[index] ?? issue.message));
}

/** Finds the line of any offset, counted from 1. */
export function linesOf(text: string): (offset: number) => number {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lines.addNewLine(at + 1);
  return (offset) => lines.linePos(offset).line;
}

function describe(placeAt: (offset: number) => string, faults: readonly DocumentError[]): InputError {
  const lines = faults
    .toSorted((a, b) => a.offset - b.offset)
    .slice(0, MAX_FAULTS_SHOWN)
    .map(({ offset, message }) => `${placeAt(offset)}: ${message}`);
  const more = faults.length - lines.length;
  return new InputError([...lines, ...(more > 0 ? [`and ${more} more`] : [])].join('\n'));
}

export interface Located<T> {
  readonly value: T;
  /** The file and line of a value, as `pools.yaml:12`, for faults that show only later. */
  placeOf(path: readonly PropertyKey[]): string;
}

/** Every failure is an `InputError`. The schema may be run several times, so it must have no side effects. */
export async function readUserFile<T>(path: string, schema: z.ZodType<T>): Promise<T> {
  return (await readLocatedFile(path, schema)).value;
}

export async function readLocatedFile<T>(path: string, schema: z.ZodType<T>): Promise<Located<T>> {
  const text = await readUserText(path);
  const lineAt = linesOf(text);
  const placeAt = (offset: number): string => `${path}:${lineAt(offset)}`;
  let root: Written;
  try {
    root = parseDocument(text);
  } catch (error) {
    throw describe(placeAt, [error instanceof DocumentError ? error : new DocumentError(0, messageOf(error))]);
  }
  const placeOf = (keys: readonly PropertyKey[]): string => placeAt(locate(root, keys).at.offset);
  // Rereading one value can bring others into the schema's view. A union could have one reread for ever.
  for (let round = 0; ; round++) {
    const result = schema.safeParse(plainValueOf(root), { error: explain });
    if (result.success) return { value: result.data, placeOf };
    const { issues } = result.error;
    if (round < 4 && issues.filter((issue) => reread(root, issue)).length > 0) continue;
    const faults = issues.flatMap((issue) => faultsOf(root, issue));
    throw describe(placeAt, faults);
  }
}
