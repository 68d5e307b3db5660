// What the links carry: the fleet over time, and each pool's month against its budget.
import type { JSX } from 'preact';
import type { Overview, PoolRow } from '../../overview.ts';
import { bytes, counted } from '../format.ts';
import { Search } from '../parts/filters.tsx';
import { Card, Empty, Heading } from '../parts/layout.tsx';
import { BudgetUse, keyOfPool, namingColumns } from '../parts/standing.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { TrafficCard } from '../parts/traffic-card.tsx';
import { useRoute } from '../route.ts';
import { matcherOf } from '../search.ts';

function amount(title: string, of: 'used' | 'forecast' | 'saved'): Column<PoolRow> {
  const count = ({ usage }: PoolRow): number => (usage?.measuredAt ? (usage[of] ?? -1) : -1);
  return { title, isNumeric: true, order: count, cell: (pool) => (count(pool) < 0 ? undefined : bytes(count(pool))) };
}

const COLUMNS: readonly Column<PoolRow>[] = [
  amount('Used', 'used'),
  amount('Forecast', 'forecast'),
  amount('Saved', 'saved'),
  {
    title: 'Budget',
    order: ({ usage }) => (usage?.budget ? usage.used / usage.budget.bytes : -1),
    cell: ({ usage }) => usage?.budget && <BudgetUse {...usage} />,
  },
];

export function Traffic({ pools, clusters }: Overview): JSX.Element {
  const matches = matcherOf(useRoute().query.get('q'));
  const found = pools.filter((pool) => matches([keyOfPool(pool), ...pool.labels].join(' ')));
  return (
    <>
      <Heading title="Traffic">
        <p>Counted at the agents, so without image pulls or pods' own traffic. What is saved is an estimate.</p>
      </Heading>
      <TrafficCard title="The whole fleet" height={240} />
      <div class="tools">
        <Search label="Search pools and labels" />
      </div>
      <Card title="This month, by pool" aside={<output>{counted(found.length, 'pool')}</output>}>
        {found.length > 0 ? (
          <Table
            caption="data use by pool"
            columns={[...namingColumns(clusters), ...COLUMNS]}
            rows={found.toSorted((one, other) => (other.usage?.used ?? 0) - (one.usage?.used ?? 0))}
            keyOf={keyOfPool}
            pageSize={25}
          />
        ) : (
          <Empty title={pools.length > 0 ? 'No pool matches' : 'There are no pools'} />
        )}
      </Card>
    </>
  );
}
