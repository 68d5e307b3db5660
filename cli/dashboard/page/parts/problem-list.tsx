// Problems, the worst first, each with where it is and what to do.
import type { JSX } from 'preact';
import type { ShownProblem } from '../../overview.ts';
import { Age } from './age.tsx';
import { Sign } from './badge.tsx';
import { Prose } from './layout.tsx';
import { Place, toneOfSeverity } from './standing.tsx';

interface ListProps {
  readonly problems: readonly ShownProblem[];
  /** For a list that is all about one pool. */
  readonly withoutPlace?: boolean;
}

export function ProblemList({ problems, withoutPlace }: ListProps): JSX.Element {
  return (
    <ol>
      {problems.map(({ id, severity, cluster, pool, summary, advice, since }) => (
        <li key={id} class="problem">
          <Sign tone={toneOfSeverity(severity)} label={severity} />
          <p>
            {!(withoutPlace && pool) && <Place cluster={cluster} pool={pool} />} <Prose text={summary} />
          </p>
          {since && <Age of={since} />}
          <p class="advice">
            <Prose text={advice} />
          </p>
        </li>
      ))}
    </ol>
  );
}
