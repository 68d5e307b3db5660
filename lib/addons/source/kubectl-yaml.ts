// YAML as kubectl reads it: version 1.1 in go-yaml's rendition, where `0644` is octal, `on` is true and a date is text.
import type { Scalar } from 'yaml';
import type { Json } from '../../protocol/releases/json.ts';
import { parseDocuments, type Written } from '../../runtime/user-document.ts';
import { DocumentError } from '../../runtime/user-syntax.ts';

const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NULL = /^(|~|null|Null|NULL)$/;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const INTEGER = /^([-+]?)(0x[0-9a-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const TYPED_TAGS = ['int', 'float', 'bool', 'null'].map((type) => `tag:yaml.org,2002:${type}`);
const BINARY_TAG = 'tag:yaml.org,2002:binary';

function integerOf(text: string): number | bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (!digits) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
  if (value === BigInt.asIntN(64, value)) return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return value === BigInt.asUintN(64, value) ? Number(value) : undefined;
}

function numberOf(text: string): number | bigint | undefined {
  if (!/^[-+.\d]/.test(text)) return undefined;
  // After a leading dot, "_" may stand only between digits.
  const plain = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '');
  const float = FLOAT.test(plain) ? Number(plain) : Number.NaN;
  // Adding 0 turns -0 into 0.
  return integerOf(plain) ?? (Number.isFinite(float) ? float + 0 : undefined);
}

function scalar({ source = '', type, tag }: Scalar, offset: number): Json {
  if (tag === BINARY_TAG) return Buffer.from(source, 'base64').toString();
  if (tag ? !TYPED_TAGS.includes(tag) : type !== 'PLAIN') return source;
  if (NULL.test(source)) return null;
  if (TRUE.test(source) || FALSE.test(source)) return TRUE.test(source);
  if (NOT_FINITE.test(source)) throw new DocumentError(offset, `Kubernetes has no number ${source}. Put it in quotes`);
  return numberOf(source) ?? source;
}

function key(text: string, value: unknown, offset: number): string {
  if (value === null) throw new DocumentError(offset, `the key "${text}" counts as null. Put it in quotes`);
  // kubectl would round these to 32 bits, or write them with an exponent.
  const isAwkward = typeof value === 'number' && integerOf(text.replaceAll('_', '')) === undefined;
  if (isAwkward && !/^-?([1-9][\d.]{0,5}|0\.(?!0000)\d{1,6}|0)$/.test(String(value))) {
    throw new DocumentError(offset, `the key ${text} counts as a number. Put it in quotes`);
  }
  return String(value);
}

export function parseAsKubectl(text: string): (Written | DocumentError)[] {
  return parseDocuments(text, { tags: TYPED_TAGS, scalar, key, mergeOverrides: true });
}

/**
 * Mends the joints of files that were joined: a byte order mark after `---` goes, and JSON objects that follow one
 * another become documents. Lines keep their numbers.
 */
export function asYamlStream(text: string): string {
  return /^\s*\{/.test(text) ? text.replace(/\}([ \t\n]*\n)\{/g, '}$1--- {') : text.replace(/^\ufeff/gm, '');
}
