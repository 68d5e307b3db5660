// A holding: what one caller was told by the API server in answer to one question, kept for when it cannot be asked.
import { hash } from 'node:crypto';
import { z } from 'zod';
import {
  type FieldRequirement,
  type LabelRequirement,
  parseFieldSelector,
  parseLabelSelector,
} from '../../lib/kube/selectors.ts';
import { KUBELET_ID } from '../proxy/caller.ts';
import { GUEST_ID_PREFIX } from './keys.ts';

/** The shape that its rows have. A `document` is one row that is not a Kubernetes object, such as discovery. */
export const FORMS = ['object', 'metadata', 'table', 'table+object', 'document'] as const;
export type Form = (typeof FORMS)[number];

export const questionSchema = z.object({
  verb: z.enum(['get', 'list', 'watch']),
  resource: z.object({ group: z.string(), version: z.string(), plural: z.string() }),
  namespace: z.string().optional(),
  /** Of a get. */
  name: z.string().optional(),
  labelSelector: z.string().optional(),
  fieldSelector: z.string().optional(),
});
export type Question = Readonly<z.infer<typeof questionSchema>>;

export const holdingSchema = z.object({
  /** The caller's id. */
  owner: z.string(),
  question: questionSchema,
  form: z.enum(FORMS),
  /** The `Status` with which the API server refused, instead of rows. */
  refusal: z.object({ code: z.number(), json: z.string() }).optional(),
  /** Set while only a list's first pages have been read. */
  partial: z.object({ token: z.string(), remaining: z.number().optional() }).optional(),
  kind: z.string().default(''),
  listKind: z.string().optional(),
  /** Of a table, as JSON. */
  columns: z.string().optional(),
  /** Of a document. */
  contentType: z.string().optional(),
  /** The rows are the same at every resource version from `floor` to `version`. */
  floor: z.string().default(''),
  version: z.string().default(''),
  /** By the node's own clock, which is good enough to tell people an age, and for nothing else. */
  confirmedAt: z.number(),
  /** Rises with each confirmation of any holding, so that the later word wins whatever the clock does. */
  order: z.number(),
  /** The last hour of the agent's time online in which it was confirmed. */
  hour: z.number(),
});
export type Holding = Readonly<z.infer<typeof holdingSchema>>;

/** A list and its watch share a holding. A refusal is of one verb, in whatever form. */
export function holdingId(owner: string, question: Question, variant: Form | `partial ${Form}` | 'refusal'): string {
  const { verb, resource, namespace, name, labelSelector, fieldSelector } = question;
  const asked = [resource.group, resource.version, resource.plural, namespace, name, labelSelector, fieldSelector];
  const identity = JSON.stringify([owner, variant, variant === 'refusal' && verb, ...asked]);
  const id = hash('sha256', identity).slice(0, 32);
  return owner === KUBELET_ID ? id : GUEST_ID_PREFIX + id;
}

export interface Requirements {
  readonly labels: readonly LabelRequirement[];
  readonly fields: readonly FieldRequirement[];
}

/** A get counts as a list of one name. */
export function requirementsOf({ name, labelSelector = '', fieldSelector = '' }: Question): Requirements {
  const fields = name ? [{ field: 'metadata.name', equal: true, value: name }] : parseFieldSelector(fieldSelector);
  return { labels: parseLabelSelector(labelSelector), fields };
}

/** The one name that a question is about, if so. RBAC can grant a list of just that name. */
export function onlyNameOf(question: Question): string | undefined {
  return requirementsOf(question).fields.find(({ field, equal }) => equal && field === 'metadata.name')?.value;
}

/** Whether every object that meets `asked` meets `held`. */
function implies(asked: LabelRequirement, held: LabelRequirement): boolean {
  if (asked.key !== held.key) return false;
  const within = (some: readonly string[], all: readonly string[]): boolean =>
    some.every((value) => all.includes(value));
  if (held.operator === 'exists') return asked.operator !== 'absent' && asked.operator !== 'notin';
  if (held.operator !== 'notin') return asked.operator === held.operator && within(asked.values, held.values);
  if (asked.operator === 'in') return !asked.values.some((value) => held.values.includes(value));
  return asked.operator === 'absent' || (asked.operator === 'notin' && within(held.values, asked.values));
}

function isSame(a: FieldRequirement, b: FieldRequirement): boolean {
  return a.field === b.field && a.equal === b.equal && a.value === b.value;
}

/**
 * Whether the answer to `held` has all that `asked` would get, and the rest can be told apart from it.
 * `canSelect` says which fields can be read from the rows.
 */
export function covers(held: Question, asked: Question, canSelect: (field: string) => boolean): boolean {
  if (held.namespace && held.namespace !== asked.namespace) return false;
  const [has, wants] = [requirementsOf(held), requirementsOf(asked)];
  return (
    has.labels.every((label) => wants.labels.some((wanted) => implies(wanted, label))) &&
    has.fields.every((field) => wants.fields.some((wanted) => isSame(wanted, field))) &&
    wants.fields.every((wanted) => canSelect(wanted.field) || has.fields.some((field) => isSame(wanted, field)))
  );
}
