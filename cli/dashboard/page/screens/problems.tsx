// Every problem in the fleet.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Overview } from '../../overview.ts';
import { counted, number } from '../format.ts';
import { Choices, Search } from '../parts/filters.tsx';
import { Card, Empty, Heading } from '../parts/layout.tsx';
import { ProblemList } from '../parts/problem-list.tsx';
import { useRoute } from '../route.ts';
import { matcherOf } from '../search.ts';

/** When a carrier fails there may be a thousand. */
const AT_A_TIME = 100;

export function Problems({ problems }: Overview): JSX.Element {
  const { query } = useRoute();
  const [most, setMost] = useState(AT_A_TIME);
  const matches = matcherOf(query.get('q'));
  const matching = problems.filter(({ cluster = '', pool = '', summary }) => matches(`${cluster}/${pool} ${summary}`));
  const having = (wanted: string): Overview['problems'] => matching.filter(({ severity }) => severity === wanted);
  const choices = [
    { value: '', title: 'All', count: matching.length },
    { value: 'critical', title: 'Critical', count: having('critical').length },
    { value: 'warning', title: 'Warning', count: having('warning').length },
    { value: 'info', title: 'Waiting', count: having('info').length },
  ];
  const chosen = choices.find(({ value }) => value === query.get('show'))?.value;
  const found = chosen ? having(chosen) : matching;
  return (
    <>
      <Heading title="Problems" />
      <div class="tools">
        <Search label="Search problems" />
        <Choices label="Severity" param="show" choices={choices} />
      </div>
      <Card title="The worst first" aside={<output>{counted(found.length, 'problem')}</output>}>
        {problems.length === 0 && <Empty tone="good" title="Nothing needs attention" />}
        {problems.length > 0 && found.length === 0 && <Empty title="No problem matches" />}
        <ProblemList problems={found.slice(0, most)} />
        {found.length > most && (
          <div class="pager">
            <span>{number(found.length - most)} more</span>
            <button type="button" onClick={() => setMost(most + AT_A_TIME)}>
              Show more
            </button>
          </div>
        )}
      </Card>
    </>
  );
}
