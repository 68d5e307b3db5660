// Makes examples from a schema, so that a new field or type is in the next samples without anyone listing it.
import { z } from 'zod';
import { PUBLIC_KEY } from './keys.ts';

type Schema = z.core.$ZodType;

/** A text field holds its own name if it may, and otherwise the first of these that it accepts. */
const TEXTS = [
  'ab'.repeat(32),
  'ab'.repeat(16),
  '1.34.0',
  '1.34',
  '10m',
  '10.1.2.3',
  '10.1.0.0/24',
  '2001:db8::1',
  'https://example.com/sample',
  '2026-01-02T03:04:05.000Z',
  'Sun 02:00-04:00 UTC',
  'abcdef.0123456789abcdef',
  `${'A'.repeat(43)}=`,
  PUBLIC_KEY,
  'eu-west-2',
  'arn:aws:iam::123456789012:role/sample',
  '5%',
  'sample',
  'Sample',
  'v1',
];
const NUMBERS = [7, 1400, 50, 1, 2 ** 30];

const BYTES = new Uint8Array([1, 2, 3]);

const dictionaries = new WeakSet<object>();

/** Marks an object whose keys are data, so that it cannot gain a field. */
export function dictionary<T extends object>(value: T): T {
  dictionaries.add(value);
  return value;
}

const MANIFEST = dictionary({ apiVersion: 'v1', kind: 'Namespace', metadata: dictionary({ name: 'shop' }) });

/** The value as a later release might write it, with one more field in each of its objects. */
export function withNewFields<T>(value: T): T;
export function withNewFields(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withNewFields);
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  const fields = Object.entries(value).map(([name, field]) => [name, withNewFields(field)]);
  return { ...Object.fromEntries(fields), ...(!dictionaries.has(value) && { addedLater: { at: 1 } }) };
}

/** As few objects as show every choice of every field. */
function objectsOf(shape: Readonly<Record<string, Schema>>): object[] {
  const fields = Object.entries(shape).map(([name, schema]) => [name, valuesOf(schema, name)] as const);
  return Array.from({ length: Math.max(1, ...fields.map(([, values]) => values.length)) }, (_, index) =>
    Object.fromEntries(fields.map(([name, values]) => [name, values[index % values.length]])),
  );
}

function candidatesOf(schema: Schema, name: string): unknown[] {
  const accepts = (value: unknown): boolean => z.safeParse(schema, value).success;
  if (schema instanceof z.ZodObject) return objectsOf(schema.shape);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => valuesOf(option, name));
  if (schema instanceof z.ZodEnum) return schema.options;
  if (schema instanceof z.ZodLiteral) return [...schema.values];
  if (schema instanceof z.ZodBoolean) return [true];
  if (schema instanceof z.ZodLazy) return [name];
  if (schema instanceof z.ZodTuple) return [schema.def.items.map((item) => valuesOf(item, name)[0])];
  if (schema instanceof z.ZodArray) {
    const all = valuesOf(schema.element, name);
    return accepts(all) ? [all] : all.map((one) => [one]);
  }
  if (schema instanceof z.ZodRecord) {
    const key = String(valuesOf(schema.keyType, 'key')[0]);
    return valuesOf(schema.valueType, name).map((value) => dictionary({ [key]: value }));
  }
  if (schema instanceof z.ZodIntersection) {
    const [right] = valuesOf(schema.def.right, name);
    return valuesOf(schema.def.left, name).map((left) => Object.assign({}, left, right));
  }
  if (schema instanceof z.ZodPipe) {
    const given = valuesOf(schema.in, name).filter(accepts);
    return given.map((value) => (typeof value === 'object' ? value : z.parse(schema, value)));
  }
  if ('unwrap' in schema && typeof schema.unwrap === 'function') return valuesOf(schema.unwrap(), name);
  return [name, ...TEXTS, ...NUMBERS, BYTES, MANIFEST].filter(accepts).slice(0, 1);
}

function valuesOf(schema: Schema, name: string): unknown[] {
  const values = candidatesOf(schema, name).filter((value) => z.safeParse(schema, value).success);
  if (values.length > 0) return values;
  throw new Error(`No example fits the field "${name}". Add one to TEXTS or NUMBERS in test/compatibility/examples.ts`);
}

/** Values that between them have every field, every member of a union and every choice of an enum. */
export function examplesOf<T>(schema: z.ZodType<T>): T[];
export function examplesOf(schema: z.ZodType): unknown[] {
  return valuesOf(schema, 'value');
}
