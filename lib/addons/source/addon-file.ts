// `addon.yaml`: how an add-on is switched, what it depends on, and what may be set in it.
import { z } from 'zod';
import { parseLabelSelector } from '../../kube/selectors.ts';
import { labelsSchema } from '../../protocol/names.ts';
import { type Addon, type Declaration, MODES, scalarSchema } from '../../protocol/releases/addon.ts';
import { type Located, readLocatedFile } from '../../runtime/user-file.ts';
import { readUserText } from '../../runtime/user-text.ts';
import { admit, amountOf, refusal } from '../declarations.ts';

const DEFAULT_MAX_LENGTH = 256;

export type AddonFile = Pick<
  Addon,
  'description' | 'mode' | 'dependsOn' | 'perPool' | 'parameters' | 'values' | 'sizes'
> & { readonly namespace?: string };

function parses(parse: (text: string) => unknown): (text: string) => boolean {
  return (text) => {
    try {
      parse(text);
      return true;
    } catch {
      return false;
    }
  };
}

const nameSchema = z.string().regex(/^[A-Za-z][\w-]{0,62}$/, {
  error: 'a name starts with a letter, and has up to 63 letters, digits, "-" or "_"',
});
const quantitySchema = z
  .string()
  .refine((text) => amountOf(text) !== undefined, { error: 'write a quantity such as 250m or 64Mi', abort: true });
const patternSchema = z.string().refine(
  parses((pattern) => new RegExp(pattern, 'u')),
  { error: 'not a regular expression', abort: true },
);
const described = z.strictObject({ description: z.string().optional() });
const bounded = <T extends z.ZodType>(type: T): Record<'default' | 'minimum' | 'maximum', z.ZodOptional<T>> => ({
  default: type.optional(),
  minimum: type.optional(),
  maximum: type.optional(),
});

const valueSchema = z
  .discriminatedUnion(
    'type',
    [
      described.extend({
        type: z.literal('string'),
        default: z.string().optional(),
        maxLength: z.int().min(1).max(65_536).default(DEFAULT_MAX_LENGTH),
        pattern: patternSchema.optional(),
        enum: z.array(z.string()).min(1).optional(),
      }),
      described.extend({ type: z.enum(['integer', 'number']), ...bounded(z.number()) }),
      described.extend({ type: z.literal('quantity'), ...bounded(quantitySchema) }),
      described.extend({ type: z.literal('boolean'), default: z.boolean().optional() }),
    ],
    { error: 'give it a type: string, integer, number, quantity or boolean' },
  )
  .superRefine((declaration: Declaration, context) => {
    if (declaration.default === undefined || admit(declaration, declaration.default) !== undefined) return;
    context.addIssue({ code: 'custom', path: ['default'], message: refusal(declaration, declaration.default) });
  });

const parameterSchema = valueSchema.superRefine((declaration, context) => {
  const isAmount = declaration.type !== 'string' && declaration.type !== 'boolean';
  for (const key of ['default', ...(isAmount ? ['minimum', 'maximum'] : [])].filter((key) => !(key in declaration))) {
    context.addIssue({ code: 'custom', path: [key], message: 'missing. Whatever users may set needs it' });
  }
});

const stepsSchema = z
  .array(z.strictObject({ nodes: z.int(), value: scalarSchema }))
  .refine((steps) => steps[0]?.nodes === 0, { error: 'the first step must have "nodes: 0"' })
  .refine((steps) => steps.every(({ nodes }, index) => nodes > (steps[index - 1]?.nodes ?? -1)), {
    error: 'each step must have more nodes than the one before',
  });

const selectorSchema = z.union(
  [
    z.string().refine(parses(parseLabelSelector), { error: 'write a label selector, such as "kind=shop,tier!=test"' }),
    labelsSchema,
  ],
  { error: 'write a label selector, such as "kind=shop,tier!=test"' },
);

function selectorText(selector: string | Readonly<Record<string, string>>): string {
  if (typeof selector === 'string') return selector;
  const terms = Object.entries(selector).map(([key, value]) => `${key}=${value}`);
  return terms.join(',');
}

const fileSchema: z.ZodType<AddonFile> = described.extend({
  mode: z.enum(MODES, { error: `write one of ${MODES.join(', ')}` }).default('required'),
  namespace: z
    .string()
    .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, { error: 'write up to 63 lower-case letters, digits or "-"' })
    .optional(),
  dependsOn: z.array(z.string()).default([]),
  // Null must not pass for absent here: a bare `perPool:` would quietly give one copy for the whole cluster.
  perPool: z
    .strictObject({ selector: selectorSchema })
    .nullable()
    .refine((perPool) => perPool !== null, { error: 'give it a selector. An empty one, "", selects every pool' })
    .transform((perPool) => ({ selector: selectorText(perPool?.selector ?? '') }))
    .optional(),
  parameters: z.record(nameSchema, parameterSchema).default({}),
  values: z.record(nameSchema, valueSchema).default({}),
  sizes: z.record(nameSchema, stepsSchema).default({}),
});

/** What an add-on is without the file. */
export function plainAddon(place: string): Located<AddonFile> {
  return { value: fileSchema.parse({}), placeOf: () => place };
}

export async function readAddonFile(path: string): Promise<Located<AddonFile>> {
  const isBlank = (await readUserText(path)).split('\n').every((line) => /^(---)?\s*(#|$)/.test(line));
  return isBlank ? plainAddon(path) : readLocatedFile(path, fileSchema);
}
