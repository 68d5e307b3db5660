// Reads a service's command line as systemd would, from the text of its unit file and drop-ins.
import { lookUp } from '../../lib/runtime/records.ts';

export interface Service {
  /** Each as it is written, with its variables unexpanded. */
  readonly execStart: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  /** A leading "-" has been taken off: a file that is missing is simply left out. */
  readonly environmentFiles: readonly string[];
}

const QUOTED = String.raw`"(?:[^"\\]|\\[\s\S])*"|'[^']*'`;

function unquoted(text: string): string {
  const unescaped = (part: string): string =>
    part.replace(/\\([\s\S])/g, (_, next: string) => (next === '\n' ? '' : next));
  return text.replace(new RegExp(String.raw`${QUOTED}|\\[\s\S]`, 'g'), (part) => {
    if (part.startsWith("'")) return part.slice(1, -1);
    return unescaped(part.startsWith('"') ? part.slice(1, -1) : part);
  });
}

function wordsOf(text: string): string[] {
  return (text.match(new RegExp(String.raw`(?:${QUOTED}|\\.|\S)+`, 'g')) ?? []).map(unquoted);
}

function settingsOf(text: string): [name: string, value: string][] {
  const lines = text
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter((line) => !/^[#;]/.test(line))
    .join('\n')
    .replace(/\\(\n|$)/g, ' ')
    .split('\n');
  let section = '';
  return lines.flatMap((line): [string, string][] => {
    section = /^\[(.*)\]$/.exec(line)?.[1] ?? section;
    const [, name, value = ''] = /^(\w+)\s*=\s*(.*)$/.exec(line) ?? [];
    return section === 'Service' && name ? [[name, value.trim()]] : [];
  });
}

export function readService(texts: readonly string[]): Service {
  const settings = texts.flatMap(settingsOf);
  // An empty value clears those before it.
  const listOf = (name: string): string[] => {
    const values = settings.filter(([each]) => each === name).map(([, value]) => value);
    return values.slice(values.lastIndexOf('') + 1);
  };
  const assignments = listOf('Environment').flatMap(wordsOf);
  return {
    execStart: listOf('ExecStart'),
    environment: Object.fromEntries(assignments.map((each) => each.split(/=(.*)/s, 2))),
    environmentFiles: listOf('EnvironmentFile').map((path) => path.replace(/^-/, '')),
  };
}

export function readEnvironmentFile(text: string): Record<string, string> {
  // Quotes count only at the start of a value. Later ones are kept, for when the value is split into words.
  const assignment = new RegExp(String.raw`^[ \t]*(\w+)[ \t]*=[ \t]*((?:${QUOTED})*)((?:\\[\s\S]|[^\n])*)`, 'gm');
  const found = [...text.replaceAll('\r\n', '\n').matchAll(assignment)];
  return Object.fromEntries(
    found.map(([, name, quoted = '', rest = '']) => [name, unquoted(quoted) + rest.replaceAll('\\\n', '').trimEnd()]),
  );
}

/** The program and its arguments. `$NAME` by itself gives any number of words, and `${NAME}` is part of one. */
export function expandCommand(command: string, environment: Readonly<Record<string, string>>): string[] {
  return wordsOf(command).flatMap((word) => {
    const whole = /^\$(\w+)$/.exec(word)?.[1];
    if (whole) return wordsOf(lookUp(environment, whole) ?? '');
    return word.replace(/\$\{(\w+)\}/g, (_, name: string) => lookUp(environment, name) ?? '');
  });
}

/** Every value that a flag is given, as `--flag=value` or `--flag value`. */
export function flagValues(args: readonly string[], flag: string): string[] {
  return args.flatMap((arg, index) => {
    const [name = '', value] = arg.split(/=(.*)/s, 2);
    return name.replaceAll('_', '-') === `--${flag}` ? (value ?? args[index + 1] ?? '') : [];
  });
}
