// Which nodes a workload is for, by Kubernetes' own rules.
import { z } from 'zod';
import { type LabelRequirement, type Labels, matchesLabels } from '../../kube/selectors.ts';

const OPERATORS = { In: 'in', NotIn: 'notin', Exists: 'exists', DoesNotExist: 'absent', Gt: '>', Lt: '<' } as const;

export const textMapSchema = z.record(z.string(), z.string()).default({});

export const expressionsSchema = z
  .array(
    z.object({
      key: z.string(),
      operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
      values: z.array(z.string()).default([]),
    }),
  )
  .default([]);
type Expressions = z.infer<typeof expressionsSchema>;

export const selectorSchema = z.object({ matchLabels: textMapSchema, matchExpressions: expressionsSchema });
export type Selector = z.infer<typeof selectorSchema>;

export function meets(expressions: Expressions, labels: Labels): boolean {
  const requirements = expressions.map((each): LabelRequirement => ({ ...each, operator: OPERATORS[each.operator] }));
  return matchesLabels(requirements, labels);
}

export function selects({ matchLabels, matchExpressions }: Selector, labels: Labels): boolean {
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && meets(matchExpressions, labels);
}
