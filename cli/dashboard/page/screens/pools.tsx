// Every pool, to search and to sort.
import type { JSX } from 'preact';
import type { Overview, PoolRow } from '../../overview.ts';
import { byName, bytes, counted } from '../format.ts';
import { useLive } from '../live.ts';
import { Badge } from '../parts/badge.tsx';
import { Choices, Search } from '../parts/filters.tsx';
import { Card, Empty, Heading } from '../parts/layout.tsx';
import { HEALTH, HealthBadge, keyOfPool, NodeStates, namingColumns, Verdict } from '../parts/standing.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { useRoute } from '../route.ts';
import { matcherOf } from '../search.ts';

const rankOf = ({ health }: PoolRow): number => HEALTH[health].rank;

function Tunnels({ tunnels }: PoolRow): JSX.Element | undefined {
  return (
    tunnels && (
      <span class="tags">
        {tunnels.direct} direct{tunnels.transit > 0 && `, ${tunnels.transit} by transit`}
        {tunnels.none > 0 && <Badge tone="warn">{tunnels.none} unreached</Badge>}
      </span>
    )
  );
}

const COLUMNS: readonly Column<PoolRow>[] = [
  { title: 'State', order: rankOf, cell: ({ health }) => <HealthBadge health={health} /> },
  { title: 'Leader', order: ({ leader }) => leader ?? '', cell: ({ leader }) => leader },
  { title: 'Nodes', isNumeric: true, order: ({ nodes }) => nodes.all, cell: ({ nodes }) => nodes.all },
  {
    title: 'Relayed or down',
    order: ({ nodes }) => nodes.all - nodes.direct,
    cell: ({ nodes }) =>
      nodes.direct < nodes.all ? (
        <span class="tags">
          <NodeStates counts={nodes} />
        </span>
      ) : undefined,
  },
  { title: 'Tunnels', order: ({ tunnels }) => tunnels?.direct ?? -1, cell: Tunnels },
  {
    title: 'Survives a reboot',
    order: ({ doctor }) => ['yes', undefined, 'unknown', 'no'].indexOf(doctor),
    cell: ({ doctor }) => doctor && <Verdict verdict={doctor} />,
  },
  { title: 'Agent', order: ({ agents }) => agents.join(), cell: ({ agents }) => agents.join(', ') || undefined },
  {
    title: 'Data this month',
    isNumeric: true,
    order: ({ usage }) => usage?.used ?? -1,
    cell: ({ usage }) => usage?.measuredAt && bytes(usage.used),
  },
];

const TITLES = { dark: 'Dark', critical: 'Critical', warning: 'Warning', healthy: 'Healthy', empty: 'Empty' };

export function Pools({ pools, clusters }: Overview): JSX.Element {
  const { query } = useRoute();
  const search = query.get('q') ?? '';
  const matches = matcherOf(search);
  // The page does not hold 40,000 names of nodes, so the server looks through those.
  const byNode = useLive('node-search', { q: search.trim() }).value;
  const withNode = new Set(byNode && search.trim().startsWith(byNode.search) ? byNode.pools : []);
  const matching = pools.filter(
    (pool) => withNode.has(keyOfPool(pool)) || matches([keyOfPool(pool), ...pool.labels, ...pool.agents].join(' ')),
  );
  const having = (wanted: string): PoolRow[] => matching.filter(({ health }) => health === wanted);
  const choices = Object.entries(TITLES).map(([value, title]) => ({ value, title, count: having(value).length }));
  const chosen = choices.find(({ value }) => value === query.get('show'));
  const found = chosen ? having(chosen.value) : matching;
  return (
    <>
      <Heading title="Pools" />
      <div class="tools">
        <Search label="Search pools, nodes and labels" />
        <Choices
          label="State"
          param="show"
          choices={[{ value: '', title: 'All', count: matching.length }, ...choices]}
        />
      </div>
      <Card title={chosen?.title ?? 'All'} aside={<output>{counted(found.length, 'pool')}</output>}>
        {found.length > 0 ? (
          <Table
            caption="pools"
            columns={[...namingColumns(clusters), ...COLUMNS]}
            rows={found.toSorted((one, other) => rankOf(other) - rankOf(one) || byName(one.name, other.name))}
            keyOf={keyOfPool}
          />
        ) : pools.length > 0 ? (
          <Empty title="No pool matches">Try a part of a name, or a label such as region=north.</Empty>
        ) : (
          <Empty title="There are no pools">
            Make one for each site with <code>rockpool pool create</code>.
          </Empty>
        )}
      </Card>
    </>
  );
}
