// Label and field selectors, with the API server's grammar.
import { lookUp } from '../runtime/records.ts';
import { badRequest } from './status.ts';

export type Labels = Readonly<Record<string, string>>;

export interface LabelRequirement {
  readonly key: string;
  readonly operator: 'in' | 'notin' | 'exists' | 'absent' | '>' | '<';
  readonly values: readonly string[];
}

export interface FieldRequirement {
  readonly field: string;
  readonly equal: boolean;
  readonly value: string;
}

const NAME = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;
const SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const INTEGER = /^[-+]?\d+$/;

export function isSubdomain(name: string): boolean {
  return name.length <= 253 && SUBDOMAIN.test(name);
}

export function isLabelKey(key: string): boolean {
  const slash = key.indexOf('/');
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || isSubdomain(key.slice(0, slash)));
}

export function isLabelValue(value: string): boolean {
  return value === '' || NAME.test(value);
}

function parseRequirement(term: string): LabelRequirement | undefined {
  const [, negated, key = '', rest = ''] = /^(!?)\s*([^\s!=<>()]*)\s*(.*)$/s.exec(term.trim()) ?? [];
  if (rest === '') return { key, operator: negated ? 'absent' : 'exists', values: [] };
  if (negated) return undefined;
  const [, set, members] = /^(in|notin)\s*\(([^()]*)\)$/.exec(rest) ?? [];
  if (members !== undefined) {
    return { key, operator: set === 'in' ? 'in' : 'notin', values: members.split(',').map((value) => value.trim()) };
  }
  const [, operator, value = ''] = /^(==|=|!=|>|<)\s*(.*)$/s.exec(rest) ?? [];
  if (operator === '>' || operator === '<') return INTEGER.test(value) ? { key, operator, values: [value] } : undefined;
  return operator ? { key, operator: operator === '!=' ? 'notin' : 'in', values: [value] } : undefined;
}

/** Splits at the commas that are outside parentheses. */
function splitTerms(selector: string): string[] {
  const terms: string[] = [];
  let start = 0;
  let inSet = false;
  for (let at = 0; at < selector.length; at++) {
    const character = selector[at];
    if (character === '(' || character === ')') inSet = character === '(';
    if (character !== ',' || inSet) continue;
    terms.push(selector.slice(start, at));
    start = at + 1;
  }
  return [...terms, selector.slice(start)];
}

export function parseLabelSelector(selector: string): LabelRequirement[] {
  if (selector.trim() === '') return [];
  return splitTerms(selector).map((term) => {
    const requirement = parseRequirement(term);
    if (requirement && isLabelKey(requirement.key) && requirement.values.every(isLabelValue)) return requirement;
    throw badRequest(
      `unable to parse requirement ${JSON.stringify(term.trim())}: ` +
        'write key, !key, key=value, key!=value, key in (a,b) or key notin (a,b), with a valid label key and values',
    );
  });
}

export function matchesLabels(requirements: readonly LabelRequirement[], labels: Labels): boolean {
  return requirements.every(({ key, operator, values }) => {
    const value = lookUp(labels, key);
    if (value === undefined) return operator === 'absent' || operator === 'notin';
    if (operator === 'exists' || operator === 'absent') return operator === 'exists';
    if (operator === 'in' || operator === 'notin') return values.includes(value) === (operator === 'in');
    if (!INTEGER.test(value)) return false;
    const bound = BigInt(values[0] ?? 0);
    return operator === '>' ? BigInt(value) > bound : BigInt(value) < bound;
  });
}

export function parseFieldSelector(selector: string): FieldRequirement[] {
  return (selector.match(/(?:\\.?|[^,\\])+/gs) ?? []).map((term) => {
    const [, field, operator, value] = /^([^=]*?)(!=|==|=)((?:\\[\\,=]|[^\\=])*)$/s.exec(term) ?? [];
    if (field === undefined || value === undefined) {
      throw badRequest(`invalid selector: '${selector}'; can't understand '${term}'`);
    }
    return { field, equal: operator !== '!=', value: value.replace(/\\(.)/gs, '$1') };
  });
}

export function matchesFields(requirements: readonly FieldRequirement[], read: (field: string) => string): boolean {
  return requirements.every(({ field, equal, value }) => (read(field) === value) === equal);
}
